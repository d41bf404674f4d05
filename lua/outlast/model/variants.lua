--- Files that are run once for each of several environments. Each of their IDs ends in its
--- variant's name, in brackets: `test/test_a.py::T::test_b[gloo]`.
local environment = require "outlast.util.environment"
local failure = require "outlast.util.failure"
local json = require "outlast.core.json"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"

local variants = {}

--- A policy's `variants`, or a launch record's.
---@alias outlast.Variants table<string, table<string, table<string, string|false>>>

--- Fails unless `named` is a valid entry of `variants` for one file.
---@param named any
function variants.check(named)
  if type(named) ~= "table" or not next(named) then
    failure.raise 'it must map variant names to variables, such as { gloo = { BACKEND = "gloo" } }'
  end
  for name, env in pairs(named) do
    if type(name) ~= "string" or not name:find "^[%w_.-]+$" then
      failure.raise("a variant's name has only letters, digits and _.- (got %s)", tostring(name))
    end
    failure.within(name, environment.check, env)
  end
end

--- The variant that a test belongs to, if its file has any. A bare file gets its first variant.
---@param all outlast.Variants
---@param node string
---@return string? name
---@return table<string, string|false> env
function variants.of(all, node)
  local named = all[test_ids.suite_of(node)]
  if not named then
    return nil, {}
  end
  local name = node:match "::.*%[([%w_.-]+)%]$"
  name = named[name] and name or tables.keys(named)[1]
  return name, named[name]
end

--- A part is a file or one of its variants: what one process can collect. It is written like an ID.
---@param suite string
---@param name? string
---@return string
function variants.part(suite, name)
  return name and ("%s::[%s]"):format(suite, name) or suite
end

---@param all outlast.Variants
---@param node string
---@return string
function variants.part_of(all, node)
  return variants.part(test_ids.suite_of(node), (variants.of(all, node)))
end

---@param all outlast.Variants
---@param suite string
---@return string[]
function variants.parts(all, suite)
  local parts = tables.map(tables.keys(all[suite] or {}), function(name)
    return variants.part(suite, name)
  end)
  return parts[1] and parts or { suite }
end

--- Joins the listings of a file's parts. If any part failed to collect, the file fails. A variant
--- that is skipped entirely becomes one node, named like its part.
---@param collected { listing: outlast.Listing, line: string? }[]
---@return outlast.Listing
---@return string? line the JSON that a single worker would have sent
function variants.join(collected)
  if not collected[1].listing.variant then
    return collected[1].listing, collected[1].line
  end
  table.sort(collected, function(one, other)
    return one.listing.variant < other.listing.variant
  end)
  local suite, has_tests = collected[1].listing.suite, false
  local joined, message = { suite = suite, nodes = {}, skips_of = {} }, { nodes = {}, marked = {} }
  for _, each in ipairs(collected) do
    local listing, part = each.listing, variants.part(suite, each.listing.variant)
    if listing.state == "error" or listing.reason then
      listing.message = ("[%s] %s"):format(listing.variant, listing.message)
      return listing, nil
    end
    local own = listing.state and { nodes = { part } } or json.decode(each.line --[[@as string]])
    joined.skips_of[part], has_tests = listing.state and listing, has_tests or listing.nodes ~= nil
    joined.nodes = tables.join(joined.nodes, listing.nodes or own.nodes or {})
    joined.linked = joined.linked or listing.linked
    message.deselected = message.deselected or own.deselected
    message.nodes = tables.join(message.nodes, own.nodes or {})
    for mark, nodes in pairs(own.marked or {}) do
      message.marked[mark] = tables.join(message.marked[mark] or {}, nodes)
    end
  end
  if joined.nodes[1] and not has_tests then
    return joined.skips_of[joined.nodes[1]], nil
  end
  return joined, json.encode(message)
end

--- A test's ID as pytest knows it.
---@param all outlast.Variants
---@param node string
---@return string
function variants.plain_id(all, node)
  local suffix = ("[%s]"):format(variants.of(all, node))
  local has_suffix = all[test_ids.suite_of(node)] and node:sub(-#suffix) == suffix
  return has_suffix and node:sub(1, -#suffix - 1) or node
end

return variants
