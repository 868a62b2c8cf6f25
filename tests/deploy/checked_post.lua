-- Posts files in rotation until wrk is interrupted, and compares each reply with a right one:
--   wrk -t1 -s tests/deploy/checked_post.lua URL -- KEY REPLY_FILE REQUEST_FILE...
-- The last line of the output is JSON, for the driver.

local requests, turn, expected, only_thread = {}, 0, nil, nil

-- Globals, because done() can read only those from the thread's interpreter.
-- luacheck: globals right wrong example
right, wrong, example = 0, 0, ""

local function contents(path)
    local file = assert(io.open(path, "rb"))
    local text = file:read("*a")
    file:close()
    return text
end

function setup(thread)
    only_thread = thread
end

function init(arguments)
    local headers = {Authorization = "Bearer " .. arguments[1]}
    expected = contents(arguments[2])
    for i = 3, #arguments do
        table.insert(requests, wrk.format("POST", nil, headers, contents(arguments[i])))
    end
end

function request()
    turn = turn % #requests + 1
    return requests[turn]
end

function response(status, _, body)
    if status == 200 and body == expected then
        right = right + 1
    else
        wrong, example = wrong + 1, status .. " " .. tostring(body)
    end
end

function done(summary)
    local errors = summary.errors
    print(only_thread:get("example"))
    print(string.format('{"right": %d, "wrong": %d, "broken": %d}', only_thread:get("right"),
                        only_thread:get("wrong"),
                        errors.connect + errors.read + errors.write + errors.timeout))
end
