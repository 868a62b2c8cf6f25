#!/usr/bin/env python3
"""Fit y = a exp(-k t) with scipy.optimize, which gets the loss's derivatives from the server."""

import numpy as np
from scipy.optimize import minimize

import gradserve

times = np.linspace(0, 4, 50)
loss = gradserve.Client().objective("loss = sum((a * exp(-k * t) - y)**2)", wrt={"a": (), "k": ()},
                                    t=times, y=2.5 * np.exp(-1.3 * times))
fit = minimize(loss.value_and_grad, [1, 1], jac=True, hessp=loss.hessp, method="trust-ncg")
if not fit.success:
    raise SystemExit(fit.message)
print(f"a = {fit.x[0]:.3f}, k = {fit.x[1]:.3f}")
