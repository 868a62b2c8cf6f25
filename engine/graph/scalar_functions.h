/* The functions of shaders/scalar and their twins for 64 bits, as C. */
#pragma once

#include "shaders/native/dialect.h"
#include "shaders/native/scalar64.h"
#include "shaders/native/special64.h"

// clang-format off
#include "shaders/scalar/bits.glsl"
#include "shaders/scalar/arithmetic.glsl"
#include "shaders/scalar/integer.glsl"
#include "shaders/scalar/narrow.glsl"
#include "shaders/scalar/exponential.glsl"
#include "shaders/scalar/trigonometry.glsl"
#include "shaders/scalar/normal.glsl"
#include "shaders/scalar/pair.glsl"
#include "shaders/scalar/gamma.glsl"
// clang-format on
