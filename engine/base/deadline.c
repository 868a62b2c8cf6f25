#include "engine/base/deadline.h"

bool patience_holds(const Patience *patience, double now, Error *error)
{
    if (patience->abandoned && *patience->abandoned)
        error_set(error, ERR_ABANDONED, "the client went away before the reply");
    else if (patience->deadline > 0 && now > patience->deadline)
        error_set(error, ERR_DEADLINE,
                  "the request ran past its deadline (timeoutMs or --timeout)");
    else if (patience->compiling_since > 0 && patience->compile_limit > 0 &&
             now > patience->compiling_since + patience->compile_limit)
        error_set(error, ERR_LIMIT_EXCEEDED,
                  "compiling the request takes longer than the limit (--max-compile-time) of %g s",
                  patience->compile_limit);
    else
        return true;
    return false;
}
