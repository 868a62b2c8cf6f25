// Arithmetic with about 34 bits, on the unevaluated sum of two floats, for formulas whose terms
// cancel. Operands must be finite. Only exact products are added up, so it does no harm if a
// compiler fuses them.

// a + b, and what rounding that loses.
FN FloatPair exact_sum(float a, float b)
{
    float sum = keep(keep(a) + keep(b)), from_b = keep(sum - a);
    return FloatPair(sum, keep(keep(a - keep(sum - from_b)) + keep(b - from_b)));
}

FN FloatPair as_pair(float x)
{
    return FloatPair(x, 0.0f);
}

FN FloatPair pick_pair(flag condition, FloatPair a, FloatPair b)
{
    return FloatPair(pick(condition, a.high, b.high), pick(condition, a.low, b.low));
}

FN FloatPair pair_negate(FloatPair a)
{
    return FloatPair(fn_negate(a.high), fn_negate(a.low));
}

FN FloatPair pair_add(FloatPair a, FloatPair b)
{
    FloatPair sum = exact_sum(a.high, b.high);
    return exact_sum(sum.high, sum.low + keep(a.low + b.low));
}

FN FloatPair pair_subtract(FloatPair a, FloatPair b)
{
    return pair_add(a, pair_negate(b));
}

FN FloatPair pair_multiply(FloatPair a, FloatPair b)
{
    float a0 = head_of(a.high), a1 = keep(keep(a.high - a0) + a.low);
    float b0 = head_of(b.high), b1 = keep(keep(b.high - b0) + b.low);
    return exact_sum(a0 * b0, a0 * b1 + a1 * b.high);
}

// A quotient of 12 bits, and then that of the rest.
FN FloatPair pair_divide(FloatPair a, FloatPair b)
{
    float q = head_of(a.high / keep(b.high)), b0 = head_of(b.high);
    float rest = keep(keep(a.high - q * b0) - q * keep(b.high - b0)) + keep(a.low - q * b.low);
    return exact_sum(q, keep(rest) / keep(b.high));
}

// For a positive operand, and to about 5e-10 however small the result is.
FN FloatPair pair_log(FloatPair a)
{
    float k = to_float(log_exponent(a.high)), f = log_fraction(a.high);
    FloatPair s = pair_divide(as_pair(f), exact_sum(2.0f, f));
    FloatPair leading = pair_add(exact_sum(k * LN2_HEAD, k * LN2_TAIL), pair_add(s, s));
    return exact_sum(leading.high,
                     leading.low + keep(s.high * atanh_tail(s.high) + a.low / a.high));
}
