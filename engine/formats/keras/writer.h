/* The program that saved a model, which decides what the model means.
 *
 * A release of Keras is 100 * major + minor, and TensorFlow.js comes before them all. So a habit
 * that began with some release is tested as `writer >= SINCE_...`. */
#pragma once

typedef int Writer;

enum {
    BY_TFJS = 0,
    BY_KERAS = 100,
    /* Keras as a part of TensorFlow, or tf-keras. Earlier ones stood alone, and resize without
     * half-pixel centres. */
    BY_TF_KERAS = 204,
    BY_KERAS_3 = 300,

    /* At a masked step, a merge takes the inputs that are not masked. The step counts if it does in
     * any input, and no longer only if it does in all. Earlier in Keras 3, a layer that takes a
     * list passed no mask on. */
    SINCE_MERGES_SKIP_MASKED = 304,
    /* UnitNormalization's 1e-12 bounds the length, and no longer its square. */
    SINCE_UNIT_NORM_BOUNDS_LENGTH = 306,
    /* Plain attention goes through a kernel that replaces masked scores, so that a query which may
     * see nothing takes the mean of all values. */
    SINCE_FUSED_ATTENTION = 307,
    /* MultiHeadAttention takes the masks off its inputs, also for the layers that run after it. */
    SINCE_ATTENTION_STRIPS_MASKS = 308,
    SINCE_SOFTMAX_ZEROES_MASKED = 310,
    /* Earlier in Keras 3, a layer used the argument "mask" but passed on its input's own mask. */
    SINCE_GIVEN_MASKS_PASS_ON = 311,
    /* A mask of numbers is no longer a weight for each step. */
    SINCE_MASKS_ARE_BOOLEAN = 315,
    /* Earlier in Keras 3, predict() overrode the `training` of every call. Now a call's value
     * holds, and not only for that call: all layers that run after it get it too, inside and
     * outside of nested models, until another call gives one. */
    SINCE_TRAINING_IS_KEPT = 316,
    /* Recurrent layers and TimeDistributed no longer pass their input's mask on. */
    SINCE_SEQUENCES_DROP_MASKS = 316,
    /* As Softmax does, in Attention and AdditiveAttention. */
    SINCE_ATTENTION_ZEROES_MASKED = 316,
};
