// ADD_BYTE_PRODUCTS(sum, a, b) takes vectors of 32-bit lanes, of the processor's full width. To each
// lane of `sum` it adds the products of a's four unsigned bytes and b's four signed ones.

#if defined __AVX512VNNI__
#define ADD_BYTE_PRODUCTS(sum, a, b) __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
#elif defined __AVXVNNI__ && !defined __AVX512F__
#define ADD_BYTE_PRODUCTS(sum, a, b) __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b))
#elif defined __AVX512BW__ || (defined __AVX2__ && !defined __AVX512F__)
// The even bytes and the odd ones, as 16 bits each. vpmaddubsw would saturate.
#define ADD_BYTE_PRODUCTS(sum, a, b)                                                               \
    do {                                                                                           \
        typedef short Halves __attribute__((vector_size(sizeof(sum))));                            \
        __typeof__(sum) even, odd;                                                                 \
        __asm__("vpmaddwd %2, %1, %0" : "=v"(even) : "v"((a) & 0xff00ff), "v"((Halves)((b) << 8) >> 8)); \
        __asm__("vpmaddwd %2, %1, %0" : "=v"(odd) : "v"((a) >> 8 & 0xff00ff), "v"((Halves)(b) >> 8)); \
        (sum) += even + odd;                                                                       \
    } while (0)
#else
#define ADD_BYTE_PRODUCTS(sum, a, b)                                                               \
    do {                                                                                           \
        UNROLLED for (int shift = 0; shift < 32; shift += 8)                                       \
            (sum) += ((a) >> shift & 255) * ((((b) >> shift & 255) ^ 128) - 128);                  \
    } while (0)
#endif
