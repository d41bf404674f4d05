--- Noticing that a run folder would go when its container does, as it will after a reboot.
local file = require "outlast.core.file"

local container = {}

--- Docker's and Podman's marks, and then those of systemd-nspawn and Kubernetes.
---@return boolean
function container.is_inside()
  local mark = file.kind "/.dockerenv" or file.kind "/run/.containerenv"
  return (mark or os.getenv "container" or os.getenv "KUBERNETES_SERVICE_HOST") ~= nil
end

---@param folder outlast.Folder
---@return string?
function container.warning(folder)
  local mount, in_memory = file.mount(folder.path)
  if container.is_inside() and (in_memory or mount == file.mount "/") then
    local warning = "warning: %s is not on a volume, and will vanish with this container"
    return warning:format(folder.name)
  end
  return nil
end

return container
