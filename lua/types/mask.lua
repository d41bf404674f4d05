---@meta outlast.core.mask
--- The process-wide mask, which hides secrets. See src/base/secrets.h.
local mask = {}

--- The text that `redact` puts in place of a secret.
mask.HIDDEN = ""

---@param text string
---@return string # of the same length, with asterisks
function mask.hide(text) end

--- See src/journal/hide.h. IDs stay as they are.
---@param text string
---@param indented? boolean
---@return string
function mask.hide_in_json(text, indented) end

--- A test's ID with its secrets masked, as a launch uses it. See src/journal/aliases.h.
---@param node string
---@return string
function mask.hide_id(node) end

---@param node string with or without its secrets masked
---@return integer # the first 32 bits of the SHA-256 of the real ID
function mask.hash_id(node) end

---@param path string
function mask.hide_in_file(path) end

---@param name string
---@param value string
---@return boolean
function mask.is_named(name, value) end

---@param name string
---@param value string
---@return string
function mask.redact(name, value) end

---@param name string
---@param value string
function mask.learn_variable(name, value) end

---@param value string
function mask.learn_password(value) end

---@param text string
---@param is_code boolean
function mask.learn_assignments(text, is_code) end

---@param arguments string[]
function mask.learn_arguments(arguments) end

--- The process's mask with more patterns.
---@class outlast.Mask
---@field apply fun(self: outlast.Mask, text: string): string
---@field apply_to_json fun(self: outlast.Mask, text: string, indented: boolean?): string
---@field apply_to_lines fun(self: outlast.Mask, text: string): string whole lines of JSON
---@field alias fun(self: outlast.Mask, node: string): string

---@param patterns string[]
---@return outlast.Mask
function mask.new(patterns) end

return mask
