---@meta outlast.core.archive
--- Tar files. See src/archive.
local archive = {}

--- Literal bytes, or a range of a file (path, offset, length) whose secrets are masked.
---@alias outlast.Part string|[string, integer, integer]

---@class outlast.Packer
---@field digests fun(self: outlast.Packer): string[] SHA-256 of each member so far; call it once
---@field finish fun(self: outlast.Packer)
---@field interruption fun(self: outlast.Packer): integer? the signal that made a call fail
local Packer = {}

---@param name string
---@param size integer of all the parts
---@param parts outlast.Part[]
---@param mask outlast.Mask|false
---@param executable? boolean
---@return boolean masked whether anything was masked
---@return integer absent bytes that could not be read
function Packer:add(name, size, parts, mask, executable) end

---@param path string
---@param compression "zstd"|"gzip"
---@param time integer
---@return outlast.Packer
function archive.create(path, compression, time) end

---@class outlast.Unpacker
local Unpacker = {}

---@return string? name nil after the last
---@return "file"|"folder"|"other" kind
---@return integer size
function Unpacker:next() end

--- Reads the current member.
---@param into? file* receives the contents, bypassing the stream's buffer
---@return string sha256
function Unpacker:read(into) end

--- Here and in an Unpacker, a failure has the errno EBADMSG if the file is damaged.
---@param path string
---@return outlast.Unpacker? # nil if it is not a tar file
function archive.open(path) end

return archive
