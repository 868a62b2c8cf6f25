-- Posts the given files in rotation, or sends GET if there are none:
--   wrk -c16 -d5s -s tests/bench/post.lua http://127.0.0.1:8080/v1/run -- examples/gradient.json
-- The server's key, if it has one, is read from GRADSERVE_API_KEY.
-- There is no response(), with which wrk would spend the server's cores on copying replies.

local ffi = require("ffi")
ffi.cdef("typedef struct { long s, ns; } Time; int clock_gettime(int, Time *);")

local MONOTONIC = 1
local threads, requests, turn = {}, {}, 0
local time, began = ffi.new("Time"), 0

-- Seconds until the latest request, and so until the reply before it. Rates are taken over this
-- span, or slow jobs would be charged for the work that the end of the run cuts off.
-- A global, because done() can read only those from each thread's interpreter.
-- luacheck: globals span
span = 0

local function now()
    ffi.C.clock_gettime(MONOTONIC, time)
    return tonumber(time.s) + tonumber(time.ns) / 1e9
end

function setup(thread)
    table.insert(threads, thread)
end

function init(paths)
    local key = os.getenv("GRADSERVE_API_KEY")
    local headers = {Authorization = key and "Bearer " .. key}
    for name, value in pairs(wrk.headers) do
        headers[name] = value
    end
    for i, path in ipairs(paths) do
        local file = assert(io.open(path, "rb"))
        requests[i] = wrk.format("POST", nil, headers, file:read("*a"))
        file:close()
    end
    requests[1] = requests[1] or wrk.format("GET", nil, headers)
    began = now()
end

function request()
    span = now() - began
    turn = turn % #requests + 1
    return requests[turn]
end

-- The last line of the output is JSON, for the driver.
function done(summary, latency)
    local errors, seconds = summary.errors, 0
    local failures = errors.connect + errors.read + errors.write + errors.timeout + errors.status
    for _, thread in ipairs(threads) do
        seconds = math.max(seconds, thread:get("span"))
    end
    print(string.format(
        '{"requests": %d, "failures": %d, "seconds": %f, "p50_ms": %f, "p99_ms": %f}',
        summary.requests, failures, seconds,
        latency:percentile(50) / 1e3, latency:percentile(99) / 1e3))
end
