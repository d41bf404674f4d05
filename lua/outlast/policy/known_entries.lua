--- Which of a policy's known issues are expected to match a test.
local merge = require "outlast.policy.merge"
local tables = require "outlast.util.tables"

local known_entries = {}

--- The targets of the entries in the files that the user has named. A policy that is built in, or
--- that was chosen for the GPU, also has entries for other suites.
---@param stack outlast.Stack
---@return string[]
function known_entries.of_user(stack)
  local is_users = {}
  for _, source in ipairs(stack.sources) do
    local is_default = source.id:find "/default%.lua$" and source.name == source.id
    is_users[source.name] = source.id:find "^/" and not (source.detected or is_default)
  end
  return tables.map(tables.keys(stack.policy.known), function(target)
    local setting = stack.settings[merge.key_name { "known", target }]
    return setting and is_users[setting.layer.name] and target
  end)
end

return known_entries
