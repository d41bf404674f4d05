--- Reading a bundle without extracting it. The needed members are unpacked into unnamed temporary
--- files, so a bundle cannot choose where anything is written, and nothing is left behind.
local archive = require "outlast.core.archive"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local paths = require "outlast.util.paths"
local shapes = require "outlast.util.shapes"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

--- Can replace an outlast.Folder for reading.
---@class outlast.BundleReader
---@field name string
---@field journal string a path
---@field manifest outlast.Manifest
---@field package members table<string, outlast.Member?>
---@field package temp_files file*[]
---@field private outputs? file*
local BundleReader = {}
BundleReader.__index = BundleReader

BundleReader.FORMAT = 1

--- Limits on the unpacked contents of a bundle.
BundleReader.MAX_BYTES, BundleReader.MAX_FILES = 32 << 30, 1000000

local MAX_NAME, LARGEST_MANIFEST, LARGEST_OUTPUT = 4096, 256 << 20, 256 << 20

---@type outlast.Shapes
local SHAPES = {
  Manifest = { format = "integer", files = "Listed[]" },
  Listed = { path = "string", bytes = "integer", sha256 = "string" },
}

---@class outlast.Member
---@field kind string
---@field bytes integer
---@field sha256? string
---@field offset? integer in its temporary file

--- Returns nil if it is not a tar file. Fails if it is too damaged to identify.
---@param name string
---@return outlast.Unpacker?
local function open(name)
  return paths.is_regular(name) and archive.open(name) or nil
end

--- The folder that a tar file's first member is in. Nil if it is not a tar file.
---@param name string
---@return string?
---@return outlast.Failure? damage if the file is too damaged to identify
function BundleReader.top_of(name)
  local damage, opened = failure.catch(open, name)
  local unpacker <close> = opened
  local _, first = failure.catch(function()
    return unpacker and unpacker:next()
  end)
  return unpacker and (first or ""):gsub("^%./", ""):match "^[^/]*", damage
end

--- Reads the archive once. `visit` gets each member's path below the top folder, and a function
--- that reads the member.
---@param name string
---@param visit fun(path: string, member: outlast.Member, read: fun(into: file*?, path: string?))
local function scan(name, visit)
  local unpacker <close> = open(name)
  if not unpacker then
    return failure.raise("%s is not a bundle: it is not a tar file", name)
  end
  local bytes, count, top = 0, 0, nil
  for entry, kind, size in unpacker.next, unpacker do
    bytes, count = bytes + math.min(math.max(size, 0), BundleReader.MAX_BYTES + 1), count + 1
    if bytes > BundleReader.MAX_BYTES or count > BundleReader.MAX_FILES or #entry > MAX_NAME then
      local limits = "%s exceeds the limits of a bundle: %s, %s files, and names of %d bytes"
      local most = words.bytes(BundleReader.MAX_BYTES)
      failure.raise(limits, name, most, words.number(BundleReader.MAX_FILES), MAX_NAME)
    end
    local folder, path = entry:gsub("^%./", ""):match "^([^/]+)/(.+)$"
    local member = { kind = kind, bytes = size }
    top = top or folder
    if kind ~= "folder" then
      visit(folder and folder == top and path or "/" .. entry, member, function(into, where)
        if where and size > (file.free_bytes(where) or math.huge) // 2 then
          failure.raise("TMPDIR has no room for %s, in %s", words.bytes(size), name)
        end
        member.offset = into and into:seek "end"
        member.sha256 = unpacker:read(into)
      end)
    end
  end
end

---@param name string
---@param text? string
---@return outlast.Manifest
local function read_manifest(name, text)
  if not text then
    local advice = "%s is an archive with no manifest.json in its top folder, so it is not a "
      .. "complete bundle: unpack it, and name the files"
    failure.raise(advice, name)
  end
  local manifest = failure.within(name .. ": manifest.json", json.decode, text)
  local format = type(manifest) == "table" and math.tointeger(manifest.format)
  if format and format > BundleReader.FORMAT then
    failure.raise("%s has format %d, which needs a later outlast: upgrade it", name, format)
  elseif shapes.mismatch(SHAPES, "Manifest", manifest) then
    failure.raise("%s: its manifest.json is not a valid bundle manifest", name)
  end
  return manifest
end

--- Reads the manifest and the journal. When verifying, hashes every member.
---@private
---@param name string
---@param verifying? boolean
---@return outlast.BundleReader
function BundleReader.load(name, verifying)
  local self, text = setmetatable({ name = name, members = {}, temp_files = {} }, BundleReader), nil
  scan(name, function(path, member, read)
    local is_needed = path == "manifest.json" or path == "journal.jsonl" and not verifying
    member.kind = self.members[path] and "repeated" or member.kind
    self.members[path] = member
    if path == "manifest.json" and member.bytes > LARGEST_MANIFEST then
      failure.raise("%s: its manifest is larger than %s", name, words.bytes(LARGEST_MANIFEST))
    elseif is_needed and member.kind == "file" then
      local temp_file, where = file.scratch()
      self.temp_files[#self.temp_files + 1] = temp_file
      read(temp_file, where)
      text = path == "manifest.json" and file.read(where) or text
      self.journal = path == "journal.jsonl" and where or self.journal
    elseif verifying and member.kind == "file" then
      read()
    end
  end)
  self.manifest = read_manifest(name, text)
  return self
end

--- The files of the manifest that are missing or differ. Only members that were read have a hash.
---@private
---@return string[]
function BundleReader:differences()
  local found, resized = {}, "has %d bytes, not %s"
  for _, listed in ipairs(self.manifest.files) do
    local member = self.members[listed.path] or {}
    local problem = not member.kind and "is missing"
      or member.kind == "repeated" and "is there twice"
      or member.kind ~= "file" and "is not a regular file"
      or member.bytes ~= listed.bytes and resized:format(member.bytes, listed.bytes)
      or member.sha256 and member.sha256 ~= listed.sha256 and "has been changed"
    found[#found + 1] = problem and listed.path .. " " .. problem or nil
  end
  return found
end

---@class outlast.Verification
---@field ok boolean
---@field files integer in the manifest
---@field problems string[]

--- Fails if the file is not a bundle.
---@param name string
---@return outlast.Verification
function BundleReader.verify(name)
  if not file.kind(name) then
    failure.raise("there is no file %s", name)
  end
  local problem, self = failure.catch(BundleReader.load, name, true)
  if problem and problem.errno == "EBADMSG" then
    return { ok = false, files = 0, problems = { "it" .. problem.message:sub(#name + 1) } }
  elseif problem then
    error(problem)
  end
  local problems, unlisted = self:differences(), tables.overlay(self.members)
  for _, listed in ipairs(tables.join(self.manifest.files, { { path = "manifest.json" } })) do
    unlisted[listed.path] = nil
  end
  for path in tables.sorted(unlisted) do
    problems[#problems + 1] = path .. " is not in the manifest"
  end
  return { ok = not problems[1], files = #self.manifest.files, problems = problems }
end

---@private
function BundleReader:expect_intact()
  local problem = self:differences()[1] or not self.journal and "journal.jsonl is missing"
  if problem then
    local advice = "%s is damaged: %s. `outlast bundle --verify` checks all of it"
    failure.raise(advice, self.name, problem)
  end
end

--- Nil if the file is not an archive.
---@param name string
---@return outlast.BundleReader?
function BundleReader.at(name)
  local top, damage = BundleReader.top_of(name)
  local self = (top or damage) and BundleReader.load(name)
  if self then
    self:expect_intact()
  end
  return self
end

--- The first call unpacks all outputs and frozen files, because a compressed stream can only be
--- read in order.
---@param name string within the bundle
---@param part? outlast.OutputPart
---@return string?
function BundleReader:read_output(name, part)
  local member = self.members[name]
  if member and not self.outputs then
    local temp_file, where = file.scratch()
    scan(self.name, function(path, again, read)
      local is_readable = path:find "^output/" or path:find "^frozen/"
      if is_readable and again.kind == "file" and again.bytes <= LARGEST_OUTPUT then
        read(temp_file, where)
        self.members[path] = again
      end
    end)
    self:expect_intact()
    self.outputs, member = assert(io.open(where, "rb")), self.members[name]
    temp_file:close()
  end
  if not (member and member.offset) or part and part.offset > member.bytes - part.bytes then
    return nil
  end
  self.outputs:seek("set", member.offset + (part and part.offset or 0))
  return self.outputs:read((part or member).bytes) or ""
end

return BundleReader
