#include "engine/base/deadline.h"

bool deadline_holds(const Deadline *deadline, double now, Error *error)
{
    if (deadline->abandoned && *deadline->abandoned)
        error_set(error, ERR_ABANDONED, "the client went away before the reply");
    else if (deadline->at > 0 && now > deadline->at)
        error_set(error, ERR_DEADLINE,
                  "the request ran past its deadline (timeoutMs or --timeout)");
    else if (deadline->compiling_since > 0 && deadline->compile_limit > 0 &&
             now > deadline->compiling_since + deadline->compile_limit)
        error_set(error, ERR_LIMIT_EXCEEDED,
                  "compiling the request takes longer than the limit (--max-compile-time) of %g s",
                  deadline->compile_limit);
    else
        return true;
    return false;
}
