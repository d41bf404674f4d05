--- Reading a bundle where it lies. What is needed of it is unpacked into files that have no names,
--- so nothing in it says where anything is written, and nothing is left behind.
local archive = require "outlast.core.archive"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local paths = require "outlast.util.paths"
local shapes = require "outlast.util.shapes"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

--- It stands where an outlast.Folder would, for reading.
---@class outlast.BundleReader
---@field name string
---@field journal string a path
---@field manifest outlast.Manifest
---@field package members table<string, outlast.Member?>
---@field package spools file*[]
---@field private outputs? file*
local BundleReader = {}
BundleReader.__index = BundleReader

BundleReader.FORMAT = 1

--- Of all that is in one, unpacked.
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
---@field offset? integer in its spool

--- Nil if it is no tar file. Fails if it is too damaged to tell.
---@param name string
---@return outlast.Unpacker?
local function open(name)
  return paths.is_regular(name) and archive.open(name) or nil
end

--- The folder that a tar file's first member is in. Nil if it is no tar file.
---@param name string
---@return string?
---@return outlast.Failure? damage if too little of it can be read to tell
function BundleReader.top_of(name)
  local damage, opened = failure.catch(open, name)
  local unpacker <close> = opened
  local _, first = failure.catch(function()
    return unpacker and unpacker:next()
  end)
  return unpacker and (first or ""):gsub("^%./", ""):match "^[^/]*", damage
end

--- Goes through it once. `visit` has each member's path below the top folder, and a function that
--- reads it.
---@param name string
---@param visit fun(path: string, member: outlast.Member, read: fun(into: file*?, path: string?))
local function scan(name, visit)
  local unpacker <close> = open(name)
  if not unpacker then
    return failure.raise("%s is no tar file, and so no bundle", name)
  end
  local bytes, count, top = 0, 0, nil
  for whole, kind, size in unpacker.next, unpacker do
    bytes, count = bytes + math.min(math.max(size, 0), BundleReader.MAX_BYTES + 1), count + 1
    if bytes > BundleReader.MAX_BYTES or count > BundleReader.MAX_FILES or #whole > MAX_NAME then
      local limits = "%s is past the limits of a bundle: %s, %s files, and names of %d bytes"
      local most = words.bytes(BundleReader.MAX_BYTES)
      failure.raise(limits, name, most, words.number(BundleReader.MAX_FILES), MAX_NAME)
    end
    local folder, path = whole:gsub("^%./", ""):match "^([^/]+)/(.+)$"
    local member = { kind = kind, bytes = size }
    top = top or folder
    if kind ~= "folder" then
      visit(folder and folder == top and path or "/" .. whole, member, function(into, where)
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
    local advice = "%s is an archive with no manifest.json in its top folder, and so no bundle, or "
      .. "not all of one: unpack it, and name the files"
    failure.raise(advice, name)
  end
  local manifest = failure.within(name .. ": manifest.json", json.decode, text)
  local format = type(manifest) == "table" and math.tointeger(manifest.format)
  if format and format > BundleReader.FORMAT then
    failure.raise("%s has format %d, which takes a later outlast", name, format)
  elseif shapes.flaw(SHAPES, "Manifest", manifest) then
    failure.raise("%s: its manifest.json is not a bundle's", name)
  end
  return manifest
end

--- Reads its manifest and its journal or, to verify it, everything.
---@private
---@param name string
---@param whole? boolean
---@return outlast.BundleReader
function BundleReader.survey(name, whole)
  local self, text = setmetatable({ name = name, members = {}, spools = {} }, BundleReader), nil
  scan(name, function(path, member, read)
    local is_needed = path == "manifest.json" or path == "journal.jsonl" and not whole
    member.kind = self.members[path] and "repeated" or member.kind
    self.members[path] = member
    if path == "manifest.json" and member.bytes > LARGEST_MANIFEST then
      failure.raise("%s: its manifest is larger than %s", name, words.bytes(LARGEST_MANIFEST))
    elseif is_needed and member.kind == "file" then
      local spool, where = file.scratch()
      self.spools[#self.spools + 1] = spool
      read(spool, where)
      text = path == "manifest.json" and file.read(where) or text
      self.journal = path == "journal.jsonl" and where or self.journal
    elseif whole and member.kind == "file" then
      read()
    end
  end)
  self.manifest = read_manifest(name, text)
  return self
end

--- How the members that have been read, and any that is missing, differ from the manifest.
---@private
---@return string[]
function BundleReader:discrepancies()
  local found, resized = {}, "has %d bytes, not %s"
  for _, listed in ipairs(self.manifest.files) do
    local member = self.members[listed.path] or {}
    local problem = not member.kind and "is missing"
      or member.kind == "repeated" and "is there twice"
      or member.kind ~= "file" and "is no plain file"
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

--- Fails if it is no bundle at all.
---@param name string
---@return outlast.Verification
function BundleReader.verify(name)
  if not file.kind(name) then
    failure.raise("there is no file %s", name)
  end
  local problem, self = failure.catch(BundleReader.survey, name, true)
  if problem and problem.errno == "EBADMSG" then
    return { ok = false, files = 0, problems = { "it" .. problem.message:sub(#name + 1) } }
  elseif problem then
    error(problem)
  end
  local problems, strangers = self:discrepancies(), tables.overlay(self.members)
  for _, listed in ipairs(tables.join(self.manifest.files, { { path = "manifest.json" } })) do
    strangers[listed.path] = nil
  end
  for path in tables.sorted(strangers) do
    problems[#problems + 1] = path .. " is not in the manifest"
  end
  return { ok = not problems[1], files = #self.manifest.files, problems = problems }
end

---@private
function BundleReader:expect_sound()
  local problem = self:discrepancies()[1] or not self.journal and "journal.jsonl is missing"
  if problem then
    local advice = "%s is damaged: %s. `outlast bundle --verify` checks all of it"
    failure.raise(advice, self.name, problem)
  end
end

--- Nil if the file is no archive.
---@param name string
---@return outlast.BundleReader?
function BundleReader.at(name)
  local top, damage = BundleReader.top_of(name)
  local self = (top or damage) and BundleReader.survey(name)
  if self then
    self:expect_sound()
  end
  return self
end

--- All are unpacked when the first is wanted, since a compressed stream has only one way through.
---@param name string within the bundle
---@return string?
function BundleReader:read_output(name)
  local member = self.members[name]
  if member and not self.outputs then
    local spool, where = file.scratch()
    scan(self.name, function(path, again, read)
      if path:find "^output/" and again.kind == "file" and again.bytes <= LARGEST_OUTPUT then
        read(spool, where)
        self.members[path] = again
      end
    end)
    self:expect_sound()
    self.outputs, member = assert(io.open(where, "rb")), self.members[name]
    spool:close()
  end
  if not (member and member.offset) then
    return nil
  end
  self.outputs:seek("set", member.offset)
  return self.outputs:read(member.bytes) or ""
end

return BundleReader
