-- Posts the given files in rotation, or sends GET if there are none, and counts replies that are
-- not 200:
--   wrk -c16 -d5s -s tests/bench/post.lua http://127.0.0.1:8080/v1/run -- examples/gradient.json
-- The server's key, if it has one, is read from GRADSERVE_API_KEY.

local threads, requests, turn = {}, {}, 0

-- A global, because done() can read only those from each thread's interpreter.
-- luacheck: globals refused
refused = 0

function setup(thread)
    table.insert(threads, thread)
end

function init(paths)
    local key = os.getenv("GRADSERVE_API_KEY")
    local headers = {Authorization = key and "Bearer " .. key}
    for i, path in ipairs(paths) do
        local file = assert(io.open(path, "rb"))
        requests[i] = wrk.format("POST", nil, headers, file:read("*a"))
        file:close()
    end
    requests[1] = requests[1] or wrk.format("GET", nil, headers)
end

function request()
    turn = turn % #requests + 1
    return requests[turn]
end

function response(status)
    if status ~= 200 then
        refused = refused + 1
    end
end

-- The last line of the output is JSON, for the driver.
function done(summary, latency)
    local errors = summary.errors
    local failures = errors.connect + errors.read + errors.write + errors.timeout
    for _, thread in ipairs(threads) do
        failures = failures + thread:get("refused")
    end
    print(string.format(
        '{"requests": %d, "failures": %d, "seconds": %f, "median_ms": %f, "p99_ms": %f}',
        summary.requests, failures, summary.duration / 1e6,
        latency:percentile(50) / 1e3, latency:percentile(99) / 1e3))
end
