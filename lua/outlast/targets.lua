--- Looking a test up in a policy's table whose keys are targets, as pytest takes them: a test with
--- or without its parameters, a class, a file or a folder. Only whole parts match, never a prefix.
local targets = {}

---@param target string
---@return string? # the next wider one
function targets.widen(target)
  local path, case = target:match "^(.-)::(.*)$"
  if not path then
    return target:match "^(.*)/"
  end
  local without_variant = case:match "^(.*%])%[[%w_.-]+%]$"
  local wider = without_variant or case:match "^(.-)%[" or case:match "^(.*)::"
  return wider and path .. "::" .. wider or path
end

--- Iterates over the entries that take the node in, narrowest first.
---@generic V
---@param entries table<string, V>
---@param node string
---@return fun(): V?
function targets.covering(entries, node)
  ---@type string?
  local target = next(entries) and node
  return function()
    while target do
      local entry = entries[target] or entries[target .. "/"]
      target = targets.widen(target)
      if entry then
        return entry
      end
    end
    return nil
  end
end

---@generic V
---@param entries table<string, V>
---@param node string
---@return V? narrowest
function targets.find(entries, node)
  return targets.covering(entries, node)()
end

return targets
