/* Command lines as a user types them, in the folder of tests/server/shelf.h. */
#pragma once

typedef struct {
    int status;
    const char *out, *err;
} Outcome;

/* `gradserve` is the binary under test. No GRADSERVE_ variable is set but the device, to gl. */
Outcome shell(const char *command);
