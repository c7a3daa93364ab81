-- Defines CHiLL's commands, and returns the function that runs a script and returns its error, if any.
return function(call, locate, line, offered)
  local methods, ended = {}, {}
  local Object = {__index = methods, __tostring = function(object) return object.isl end}

  local function revive(value)
    if type(value) ~= "table" then return value end
    for key, item in pairs(value) do value[key] = revive(item) end
    return value.isl and setmetatable(value, Object) or value
  end

  local function send(name, ...)
    local value, text = call(name, ...)
    io.write(text)
    return revive(value)
  end

  for name, value in pairs(offered.constants) do _G[name] = value end
  for _, name in ipairs(offered.commands) do
    _G[name] = function(...) return send(name, ...) end
  end
  for _, name in ipairs({"block_dims", "thread_dims", "hard_loop_bounds", "dependences"}) do
    _G[name] = function(...) return table.unpack(send(name, ...)) end
  end
  for _, name in ipairs(offered.operations) do
    methods[name] = function(...) return send("isl_operation", name, ...) end
  end
  Object.__eq, Object.__le, Object.__lt = methods.is_equal, methods.is_subset, methods.is_strict_subset
  Object.__bor, Object.__band, Object.__sub = methods.union, methods.intersect, methods.subtract

  function setup_for_segreduce(...)
    local numbers, out = send("setup_for_segreduce", ...) or {}, select(-1, ...)
    if type(out) == "table" then out[1] = numbers[2] end
    return numbers[1]
  end
  function list_to_string(list) return table.concat(list, ", ") end
  function exit() error(ended) end
  -- Lua 5.1, which CUDA-CHiLL has, knows these.
  unpack, table.getn = table.unpack, function(list) return #list end

  -- The helpers of cudaize.lua are built in.
  local run_file = dofile
  function dofile(file)
    if not ("/" .. file):find("/cudaize%.lua$") then return run_file(locate(file)) end
  end

  local function placed(problem)
    if problem == ended or tostring(problem):find("^script:%d+: ") then return problem end
    return "script:" .. line() .. ": " .. tostring(problem)
  end

  return function(script)
    local is_done, problem = xpcall(script, placed)
    io.flush()
    if not is_done and problem ~= ended then return tostring(problem) end
  end
end
