#include "tests/ops/case.h"

const Family FAMILIES[FAMILY_COUNT] = {
#define FAMILY(name) {#name, name##_CASES},
#include "tests/ops/families.def"
};
