/* Tensors on the wire, in both directions. */
#include "server/codec/tensor_write.h"
#include "tests/support/random.h"
#include "tests/support/tensors.h"
#include "tests/support/test.h"

#define REPLY(dtype, shape, data) "{'dtype':'" dtype "','shape':[" shape "],'data':[" data "]}"

// clang-format off
static const char *const FORMS[][2] = {
    {"0.1", REPLY("float32", "", "0.1")},
    {"true", REPLY("bool", "", "true")},
    {"[]", REPLY("float32", "0", "")},
    {"[[], []]", REPLY("float32", "2,0", "")},
    {" [ [1 ,2,\n3] , [4,  5, -6e0 ] ] ", REPLY("float32", "2,3", "1,2,3,4,5,-6")},
    {"[[[[[[[[7]]]]]]]]", REPLY("float32", "1,1,1,1,1,1,1,1", "7")},
    {"[NaN, 'NaN', Infinity, '-Infinity', -0.0]", REPLY("float32", "5", "'NaN','NaN','Infinity','-Infinity',-0.0")},
    {"{'data': [[false], [true]]}", REPLY("bool", "2,1", "false,true")},
    {"{'data': [1, 2, 3, 4], 'shape': [2, 2]}", REPLY("float32", "2,2", "1,2,3,4")},
    {"{'shape': [], 'data': [5]}", REPLY("float32", "", "5")},
    {"{'shape': [3, 0, 2], 'data': []}", REPLY("float32", "3,0,2", "")},
    {"{'data': [2147483647, -2147483648, 16777217, 2.0], 'dtype': 'int32'}", REPLY("int32", "4", "2147483647,-2147483648,16777217,2")},
    {"{'dtype': 'bool', 'data': [0, 1, true]}", REPLY("bool", "3", "false,true,true")},
    {"{'dtype': 'complex64', 'data': [1, 2, 3, 4]}", REPLY("complex64", "2", "1,2,3,4")},
    {"{'dtype': 'complex64', 'shape': [], 'data': [1, 2]}", REPLY("complex64", "", "1,2")},
    {"{'dtype': 'float32', 'shape': [2, 1], 'b64': 'AACAPwAAAMA='}", REPLY("float32", "2,1", "1,-2")},
    {"{'dtype': 'int32', 'b64': '/////w=='}", REPLY("int32", "1", "-1")},
    {"{'dtype': 'uint8', 'b64': 'AID/'}", REPLY("int32", "3", "0,128,255")},
    {"{'dtype': 'bool', 'b64': 'AQAB'}", REPLY("bool", "3", "true,false,true")},
};

static const struct {
    const char *json;
    ErrorCode code;
    const char *path, *part;
} REFUSED[] = {
    {"null", ERR_INVALID_TENSOR, "", "float32 cannot hold null"},
    {"[[1, 2], [3, null]]", ERR_INVALID_TENSOR, "/1/1", "null"},
    {"[1, 'two']", ERR_INVALID_TENSOR, "/1", "two"},
    {"[1, true]", ERR_INVALID_TENSOR, "/1", "true"},
    {"[1e39]", ERR_INVALID_TENSOR, "/0", "1e39"},
    {"[[1, 2], [3]]", ERR_INVALID_TENSOR, "/1", "ragged"},
    {"[[1], 2]", ERR_INVALID_TENSOR, "/1", "ragged"},
    {"[1, [2]]", ERR_INVALID_TENSOR, "/1", "ragged"},
    {"[[[[[[[[[1]]]]]]]]]", ERR_INVALID_TENSOR, "", "more than 8 axes"},
    {"[1, 2,]", ERR_INVALID_JSON, NULL, "column 6"},
    {"[1 2]", ERR_INVALID_JSON, NULL, "column 4"},
    {"[1, 2", ERR_INVALID_JSON, NULL, "column 6"},
    {INT([1, 1.5]), ERR_INVALID_TENSOR, "/data/1", "int32 cannot hold 1.5"},
    {INT([2147483648]), ERR_INVALID_TENSOR, "/data/0", "2147483648"},
    {INT([NaN]), ERR_INVALID_TENSOR, "/data/0", "NaN"},
    {"{'dtype': 'bool', 'data': [2]}", ERR_INVALID_TENSOR, "/data/0", "bool cannot hold 2"},
    {"{'dtype': 'bool', 'b64': 'Ag=='}", ERR_INVALID_TENSOR, "/b64", "bool cannot hold 2"},
    {"{'dtype': 'uint8', 'data': [256]}", ERR_INVALID_TENSOR, "/data/0", "256"},
    {COMPLEX64([1, 2, 3]), ERR_INVALID_TENSOR, "/data", "imaginary"},
    {"{'dtype': 'float128', 'data': [1]}", ERR_DTYPE_MISMATCH, "/dtype", "float128"},
    {"{'dtype': 4, 'data': [1]}", ERR_INVALID_TENSOR, "/dtype", "string"},
    {"{'shape': [3], 'data': [1, 2]}", ERR_SHAPE_MISMATCH, "/shape", "[3]"},
    {"{'shape': [3, 2], 'data': [[1, 2, 3], [4, 5, 6]]}", ERR_SHAPE_MISMATCH, "/shape", "[2, 3]"},
    {"{'shape': [65536, 65536], 'data': []}", ERR_SHAPE_MISMATCH, "/shape", "65536"},
    {"{'shape': [-1], 'data': [1]}", ERR_INVALID_TENSOR, "/shape", "-1"},
    {"{'shape': 1, 'data': [1]}", ERR_INVALID_TENSOR, "/shape", "array"},
    {"{'shape': [1]}", ERR_INVALID_TENSOR, "", "exactly one"},
    {"{'data': [], 'b64': ''}", ERR_INVALID_TENSOR, "", "exactly one"},
    {"{'data': 1, 'data': 2}", ERR_DUPLICATE, "/data", "twice"},
    {"{'date': 1}", ERR_UNKNOWN_FIELD, "/date", "did you mean \"data\""},
    {"{'b64': 'AA*A'}", ERR_INVALID_TENSOR, "/b64", "character 3"},
    {"{'b64': 'AAAA'}", ERR_INVALID_TENSOR, "/b64", "3 bytes"},
};
// clang-format on

TEST(every_form_is_read_and_written_back_flat)
{
    for (int i = 0; i < COUNT_OF(FORMS); i++) {
        Tensor tensor = tensor_from(FORMS[i][0]);
        ck_assert_str_eq(tensor_json(&tensor, false), requote(FORMS[i][1]));
    }
}

static void read_tensor(void *json)
{
    tensor_from(json);
}

TEST(a_bad_tensor_is_refused_with_the_place_at_fault)
{
    for (int i = 0; i < COUNT_OF(REFUSED); i++) {
        test_scope->error = (Error){0};
        scope_try(test_scope, read_tensor, (void *)REFUSED[i].json);
        expect_error(REFUSED[i].json, &test_scope->error, REFUSED[i].code, REFUSED[i].path,
                     REFUSED[i].part);
    }
}

/* From any bits. */
static Scalar random_element(DType dtype)
{
    uint32_t bits[] = {random_bits() & (dtype == DT_BOOL ? 1 : ~0U), random_bits()};
    return element_get(dtype, tensor_unpack(test_scope, dtype, SCALAR, bits).data, 0);
}

TEST_EACH(each_dtype_survives_both_encodings_within_the_promised_room, DTYPE_COUNT)
{
    for (int size = 0; size < 70; size++) {
        Tensor tensor = tensor_zeros(row, SHAPE(size, 3));
        for (size_t i = 0; i < tensor_numbers(&tensor); i++)
            element_set(dtype_part(row), tensor.data, i, random_element(dtype_part(row)));
        Tensor wanted = tensor_convert(test_scope, &tensor, row == DT_UINT8 ? DT_INT32 : row);
        for (int base64 = 0; base64 < 2; base64++) {
            const char *json = tensor_json(&tensor, base64);
            ck_assert_uint_le(strlen(json), tensor_write_bound(&tensor, base64));
            expect_tensor(json, tensor_from(json), wanted, EXACTLY);
        }
    }
}
