---@meta outlast.core.file
--- Files and folders. Errors are raised as an outlast.Failure.
local file = {}

---@param path string of at most 256 MiB
---@return string
function file.read(path) end

---@param path string
---@param offset integer
---@param bytes integer
---@return string? # nil if the file ends too soon
function file.read_part(path, offset, bytes) end

--- Like `read`, but decompresses, converts UTF-16 to UTF-8, and removes a byte order mark.
---@param path string
---@return string
---@return boolean is_as_stored the file was neither compressed nor UTF-16
function file.read_saved(path) end

--- Writes atomically, and syncs to the disk.
---@param path string
---@param contents string
---@param no_sync? boolean skip the sync
function file.write(path, contents, no_sync) end

--- Like `write`, but only the owner can read the file.
---@param path string
---@param contents string
function file.write_private(path, contents) end

--- Writes in place, without a sync.
---@param path string
---@param contents string
function file.overwrite(path, contents) end

--- Syncs to the disk.
---@param from string
---@param to string
function file.rename(from, to) end

--- Syncs to the disk. The file need not exist.
---@param path string
---@param contents string
---@param no_sync? boolean skip the sync
function file.append(path, contents, no_sync) end

--- Also creates its parents.
---@param path string
function file.make_folder(path) end

--- Its parent must exist.
---@param path string
---@param mode? integer
---@return boolean made false if the path already exists
function file.claim_folder(path, mode) end

---@param path string
---@param mode integer
---@return boolean ok
function file.set_mode(path, mode) end

---@param path string of a folder
---@return integer
function file.stored_bytes(path) end

--- Removes recursively. The path need not exist.
---@param path string
function file.remove(path) end

---@param path string
---@return "file"|"folder"|nil
function file.kind(path) end

---@class outlast.FileFacts
---@field kind "file"|"folder"|"link"|"special"
---@field size integer
---@field stored integer bytes on the disk, which are fewer if it has holes
---@field mode integer its permissions
---@field time integer when it was last written

--- A link is not followed.
---@param path string
---@return outlast.FileFacts?
function file.facts(path) end

--- Matches one file name against a shell glob.
---@param glob string
---@param name string
---@return boolean
function file.matches(glob, name) end

---@param target string
---@param path string
function file.make_link(target, path) end

--- An empty file that is deleted when it is closed.
---@return file*
---@return string path by which this process can open it until then
function file.scratch() end

---@param path string
---@return string? # with no symbolic links; nil if there is no such file
function file.real_path(path) end

---@param path string
---@return boolean
function file.is_executable(path) end

---@param path string
---@return boolean
function file.is_writable(path) end

---@param path string
---@return string[] names sorted
---@return table<string, string?> kinds as in `facts`, where the file system lists them
function file.list(path) end

---@param path string any path on the disk
---@return integer?
function file.free_bytes(path) end

---@param path string
---@return string? mount an ID that all paths on one mount share
---@return boolean? in_memory
function file.mount(path) end

--- An open file descriptor.
---@class outlast.Held
---@field close fun(self: outlast.Held)
local Held = {}

--- A path by which this process can open the file, even after a rename or a removal.
---@param name? string its name in error messages
---@return string
function Held:path(name) end

---@param path string of a folder
---@return outlast.Held
function file.hold(path) end

--- See src/base/lock.h. Fails with the errno "EAGAIN" if another process has the lock.
---@param path string
---@param mode? "creating"|"existing"|"private"|"sharing"
---@return outlast.Held
function file.lock(path, mode) end

---@param path string
---@return boolean
function file.is_locked(path) end

return file
