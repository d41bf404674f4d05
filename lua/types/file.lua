---@meta outlast.core.file
--- Files and folders. What goes wrong is raised as an outlast.Failure.
local file = {}

---@param path string of at most 256 MiB
---@return string
function file.read(path) end

--- The same as people save it: out of any compression and of UTF-16, less a byte order mark.
---@param path string
---@return string
---@return boolean is_as_stored none of those but the mark had to be undone
function file.read_saved(path) end

--- Atomically, and through to the disk.
---@param path string
---@param contents string
---@param hurried? boolean only as far as the kernel
function file.write(path, contents, hurried) end

--- The same, for its owner alone to read.
---@param path string
---@param contents string
function file.write_private(path, contents) end

--- In place, and only as far as the kernel.
---@param path string
---@param contents string
function file.overwrite(path, contents) end

--- Through to the disk.
---@param from string
---@param to string
function file.rename(from, to) end

--- Through to the disk. The file need not exist.
---@param path string
---@param contents string
---@param hurried? boolean only as far as the kernel
function file.append(path, contents, hurried) end

--- With its parents.
---@param path string
function file.make_folder(path) end

--- Its parent must exist.
---@param path string
---@param mode? integer
---@return boolean made false if something has that name
function file.claim_folder(path, mode) end

---@param path string
---@param mode integer
---@return boolean ok
function file.set_mode(path, mode) end

---@param path string of a folder
---@return integer
function file.stored_bytes(path) end

--- With its contents. It need not exist.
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

--- As a shell matches one name.
---@param glob string
---@param name string
---@return boolean
function file.matches(glob, name) end

---@param target string
---@param path string
function file.make_link(target, path) end

--- An empty file that is gone once it is closed.
---@return file*
---@return string path by which this process can open it meanwhile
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

---@param path string anything on the disk in question
---@return integer?
function file.free_bytes(path) end

---@param path string
---@return string? mount the same for all that is on one mount
---@return boolean? in_memory
function file.mount(path) end

--- A descriptor.
---@class outlast.Held
---@field close fun(self: outlast.Held)
local Held = {}

--- A path by which this process reaches it, whatever becomes of its name.
---@param name? string what errors are to call it
---@return string
function Held:path(name) end

---@param path string of a folder
---@return outlast.Held
function file.hold(path) end

--- See src/base/lock.h. Fails with the errno "EAGAIN" if it is taken.
---@param path string
---@param mode? "creating"|"existing"|"private"|"sharing"
---@return outlast.Held
function file.lock(path, mode) end

---@param path string
---@return boolean
function file.is_locked(path) end

return file
