std = "luajit"
max_line_length = 100

-- wrk's own table, and the hooks that it looks for.
read_globals = {"wrk"}
globals = {"setup", "init", "request", "response", "done"}
