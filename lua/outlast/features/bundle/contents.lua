--- The list of what is to go into a bundle, and of what is not. Every file from the disk is
--- vetted here.
local core_dumps = require "outlast.store.core_dumps"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local redacted = require "outlast.features.bundle.redacted"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

--- What is given up first when room is short has the highest.
---@enum outlast.Rank
local RANK = {
  essential = 0,
  examples = 1,
  evidence = 2,
  failures = 3,
  files = 4,
  others = 5,
  cores = 6,
}

--- How gzip, zstd, xz, bzip2, lz4, 7-Zip, zip and UTF-16 begin. No secret can be seen in those.
local OPAQUE = {
  "\31\139", "\40\181\47\253", "\2537zXZ", "BZh", "\4\34\77\24", "7z\188\175", "PK\3\4",
  "\255\254", "\254\255",
}

--- Up to this size, a JSON file is kept well formed.
local LARGEST_JSON = 16 << 20

---@class outlast.Item
---@field name string within the bundle
---@field rank outlast.Rank
---@field size integer
---@field text? string
---@field path? string unless it has text
---@field is_text? boolean it can be cut
---@field is_clean? boolean its secrets are hidden already
---@field executable? boolean

---@class outlast.Omission
---@field path string
---@field reason string
---@field bytes? integer

---@class outlast.Contents
---@field items outlast.Item[]
---@field left_out outlast.Omission[]
---@field private mask outlast.Mask
---@field private named table<string, string|true?> the path that has each name
local Contents = { RANK = RANK }
Contents.__index = Contents

---@param mask outlast.Mask
---@return outlast.Contents
function Contents.new(mask)
  return setmetatable({ items = {}, left_out = {}, mask = mask, named = {} }, Contents)
end

--- A name that holds no secret, and is the same in the manifest as in the archive.
---@private
---@param name string
---@param rank outlast.Rank
---@return string
function Contents:name_for(name, rank)
  local is_ours = rank == RANK.essential or name:find "^output/[%w._-]*$"
  return is_ours and name or words.line(self.mask:apply(name))
end

---@param name string
---@param reason string
---@param bytes? integer
function Contents:leave_out(name, reason, bytes)
  local path = self:name_for(name, RANK.others)
  table.insert(self.left_out, { path = path, reason = self.mask:apply(reason), bytes = bytes })
end

--- A file that two globs match goes in once.
---@param item outlast.Item
function Contents:add(item)
  local stem, number = self:name_for(item.name, item.rank), 1
  item.name = stem
  while self.named[item.name] and self.named[item.name] ~= item.path do
    number = number + 1
    item.name = ("%s~%d"):format(stem, number)
  end
  self.items[#self.items + 1] = not self.named[item.name] and item or nil
  self.named[item.name] = item.path or true
end

--- Something that outlast has written, from what had its secrets hidden.
---@param name string
---@param text string
---@param rank? outlast.Rank unless it is essential
function Contents:add_text(name, text, rank)
  local item = { name = name, rank = rank or RANK.essential, size = #text, text = text }
  self:add(tables.overlay(item, { executable = text:find "^#!" ~= nil }))
end

--- A test's own file, which has been read.
---@param name string
---@param source string
---@return string name in the bundle
function Contents:add_source(name, source)
  local item = { name = name, rank = RANK.examples, size = #source, text = self.mask:apply(source) }
  self:add(item)
  return item.name
end

---@param name string
---@param head string
---@param rank outlast.Rank
---@return string?
local function objection_to(name, head, rank)
  local core = rank ~= RANK.cores and core_dumps.kind(name:match "[^/]*$", head)
  local is_opaque = rank == RANK.files
    and tables.any(OPAQUE, function(mark)
      return head:sub(1, #mark) == mark
    end)
  return core and ("it is a %s core dump"):format(core)
    or is_opaque and "it is compressed or UTF-16, so no secret in it would be found"
    or nil
end

---@param name string
---@param path string
---@param base string the folder that no link may lead out of
---@param rank outlast.Rank
function Contents:add_file(name, path, base, rank)
  local real = redacted.confined(base, path)
  local facts = real and file.facts(real)
  if not (real and facts) then
    local is_link = file.real_path(path) ~= nil
    return self:leave_out(name, is_link and "it is a link that leads outside" or "it is not there")
  elseif facts.kind ~= "file" then
    local reason = facts.kind == "folder" and "it is a link to a folder" or "it is no plain file"
    return self:leave_out(name, reason)
  elseif real:find "^/proc/" or real:find "^/sys/" then
    return self:leave_out(name, "the kernel's files have no true size: have a command print it")
  end
  local head, problem = core_dumps.head(real)
  local objection = not head and "it cannot be read: " .. problem
    or objection_to(name, head --[[@as string]], rank)
  if objection or not head then
    return self:leave_out(name, objection --[[@as string]], facts.size)
  end
  local item = { name = name, rank = rank, size = facts.size, path = real }
  item.is_text = not head:find "\0" or name:find "^output/" ~= nil
  if rank <= RANK.evidence and name:find "%.json$" and facts.size <= LARGEST_JSON then
    item.text = self.mask:apply_to_json(file.read(real), true)
    item.size, item.is_text = #item.text, false
  end
  self:add(item)
end

--- Sorted. One that cannot be listed is left out.
---@param name string
---@param path string of a folder
---@return string[]
function Contents:names_in(name, path)
  local problem, names = failure.catch(file.list, path)
  if problem and problem.errno ~= "ENOENT" and problem.errno ~= "ENOTDIR" then
    self:leave_out(name, problem.message)
  end
  return names or {}
end

--- A file, or a folder with all that is in it. Nothing if there is no such thing.
---@param name string
---@param path string
---@param base string
---@param rank outlast.Rank
---@param passes_over? fun(path: string): any
function Contents:add_tree(name, path, base, rank, passes_over)
  local facts = file.facts(path)
  if not facts or passes_over and passes_over(path) then
    return
  elseif facts.kind ~= "folder" or not redacted.confined(base, path) then
    return self:add_file(name, path, base, rank)
  end
  for _, inner in ipairs(self:names_in(name, path)) do
    self:add_tree(name .. "/" .. inner, path .. "/" .. inner, base, rank, passes_over)
  end
end

return Contents
