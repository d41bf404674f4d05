--- The list of the files that go into a bundle, and of the files that are left out. It checks every
--- file from the disk, and applies the size limit, which counts unpacked bytes.
local core_dumps = require "outlast.store.core_dumps"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local redacted = require "outlast.features.bundle.redacted"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

--- If the bundle is too large, files with the highest rank are left out first.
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

--- The first bytes of gzip, zstd, xz, bzip2, lz4, 7-Zip, zip and UTF-16. Masking cannot read them.
local OPAQUE = {
  "\31\139", "\40\181\47\253", "\2537zXZ", "BZh", "\4\34\77\24", "7z\188\175", "PK\3\4",
  "\255\254", "\254\255",
}

--- Up to this size, a JSON file is masked so that it stays valid JSON.
local LARGEST_JSON = 16 << 20

--- A shorter piece of a log is useless.
local SHORTEST_CUT = 4096

--- The most that the manifest needs for each file (without its path), and for its other fields.
local ENTRY_BYTES, MANIFEST_BYTES = 256, 1024

local GAP = "\n[outlast: %d bytes were cut here, to fit the bundle]\n"

---@class outlast.Item
---@field name string within the bundle
---@field rank outlast.Rank
---@field size integer
---@field text? string
---@field path? string unless it has text
---@field is_text? boolean it can be cut
---@field is_clean? boolean its secrets are hidden already
---@field executable? boolean
---@field scratch? file* that `path` leads to

---@class outlast.Packing: outlast.Item
---@field parts? outlast.Part[] unless it goes in as it is
---@field whole? integer its size before it was cut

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

--- A name that contains no secret, and is the same in the manifest as in the archive.
---@private
---@param name string
---@param rank outlast.Rank
---@return string
function Contents:name_for(name, rank)
  local is_generated = rank == RANK.essential or name:find "^output/[%w._-]*$"
  return is_generated and name or words.line(self.mask:apply(name))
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

--- Adds a file that outlast generated from masked data.
---@param name string
---@param text string
---@param rank? outlast.Rank the default is essential
function Contents:add_text(name, text, rank)
  local item = { name = name, rank = rank or RANK.essential, size = #text, text = text }
  self:add(tables.overlay(item, { executable = text:find "^#!" ~= nil }))
end

--- The same for a large text, which waits in a scratch file.
---@param name string
---@param rank outlast.Rank
---@param produce fun(write: outlast.Sink)
function Contents:add_written(name, rank, produce)
  local scratch, path = file.scratch()
  local function check(ok, cause)
    return ok or failure.raise("cannot write a scratch file in TMPDIR, or else /tmp: %s", cause)
  end
  produce(function(piece)
    check(scratch:write(piece))
  end)
  check(scratch:flush())
  local item = { name = name, rank = rank, size = scratch:seek "end", is_clean = true }
  self:add(tables.overlay(item, { path = path, scratch = scratch }))
end

--- Adds a test's source file, and masks its secrets.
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
local function reason_to_refuse(name, head, rank)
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
    local kind = facts.kind == "folder" and "a link to a folder" or "not a regular file"
    return self:leave_out(name, "it is " .. kind)
  elseif real:find "^/proc/" or real:find "^/sys/" then
    return self:leave_out(name, "/proc and /sys files have no real size: print it in a command")
  end
  local head, problem = core_dumps.head(real)
  local refusal = not head and "it cannot be read: " .. problem
    or reason_to_refuse(name, head --[[@as string]], rank)
  if refusal or not head then
    return self:leave_out(name, refusal --[[@as string]], facts.size)
  end
  local item = { name = name, rank = rank, size = facts.size, path = real }
  local has_offsets = name:find "^output/.*%-all%-%d+%.log$" -- so it cannot be cut
  item.is_text = not has_offsets and (not head:find "\0" or name:find "^output/" ~= nil)
  if rank <= RANK.evidence and name:find "%.json$" and facts.size <= LARGEST_JSON then
    item.text = self.mask:apply_to_json(file.read(real), true)
    item.size, item.is_text = #item.text, false
  end
  self:add(item)
end

--- The sorted names in a folder. A folder that cannot be listed is recorded as left out.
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

--- Adds a file, or a folder with all its contents. Does nothing if the path does not exist.
---@param name string
---@param path string
---@param base string
---@param rank outlast.Rank
---@param is_skipped? fun(path: string): any
function Contents:add_tree(name, path, base, rank, is_skipped)
  local facts = file.facts(path)
  if not facts or is_skipped and is_skipped(path) then
    return
  elseif facts.kind ~= "folder" or not redacted.confined(base, path) then
    return self:add_file(name, path, base, rank)
  end
  for _, inner in ipairs(self:names_in(name, path)) do
    self:add_tree(name .. "/" .. inner, path .. "/" .. inner, base, rank, is_skipped)
  end
end

--- Cuts out the middle of a log. It keeps more of the end, which is the most useful part.
---@param item outlast.Item
---@param room integer
---@return outlast.Packing
local function cut(item, room)
  local kept = room - #GAP:format(item.size)
  local head, gap = kept // 4, GAP:format(item.size - kept)
  local parts = { { item.path, 0, head }, gap, { item.path, item.size - kept + head, kept - head } }
  return tables.overlay(item, { parts = parts, size = kept + #gap, whole = item.size })
end

--- Small files go in whole, and the larger files share the remaining room.
---@param items outlast.Item[] of one rank
---@param room integer
---@param packed table<outlast.Item, outlast.Packing?>
---@return integer room
local function share(items, room, packed)
  table.sort(items, function(one, other)
    return one.size < other.size or one.size == other.size and one.name < other.name
  end)
  local total = 0
  for _, item in ipairs(items) do
    total = total + item.size
  end
  for index, item in ipairs(items) do
    local fair = total <= room and room or math.max(room // (#items - index + 1), SHORTEST_CUT)
    if item.size <= math.min(item.is_text and fair or room, room) then
      packed[item] = item --[[@as outlast.Packing]]
    elseif item.is_text and fair <= room then
      packed[item] = cut(item, fair)
    end
    room, total = room - (packed[item] and packed[item].size or 0), total - item.size
  end
  return room
end

--- Applies the size limit, and adds to `left_out`. Essential files go in even above the limit.
---@param cap integer
---@return outlast.Packing[]
function Contents:fit(cap)
  local room, by_rank, packed, packings = cap - MANIFEST_BYTES, {}, {}, {}
  for _, omission in ipairs(self.left_out) do
    room = room - ENTRY_BYTES - #omission.path - #omission.reason
  end
  for _, item in ipairs(self.items) do
    room = room - ENTRY_BYTES - #item.name
    if item.rank == RANK.essential then
      packed[item], room = item, room - item.size
    else
      by_rank[item.rank] = by_rank[item.rank] or {}
      table.insert(by_rank[item.rank], item)
    end
  end
  for rank = 1, RANK.cores do
    room = share(by_rank[rank] or {}, math.max(room, 0), packed)
  end
  for _, item in ipairs(self.items) do
    packings[#packings + 1] = packed[item]
    if not packed[item] then
      self:leave_out(item.name, Contents.no_room_reason(cap), item.size)
    end
  end
  return packings
end

---@param cap integer
---@return string
function Contents.no_room_reason(cap)
  return ("there was no room for it within bundle.max_bytes, %s"):format(words.bytes(cap))
end

return Contents
