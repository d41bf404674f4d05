--- Recognises the entries of policies and lists whose tests may take down a GPU or the host.
local regex = require "outlast.core.regex"

local wedges = {}

--- A false match only holds a test back, so this matches too much rather than too little.
local REASONS = regex.compile(
  [[(?i)wedg|vanish|quarantin|reboot|\bpanic|lock-?up|\bstate D\b|\bD[ -]state|unkillable|SIGKILL|]]
    .. [[\b(?:los[est]\w*|crash\w*|hang\w*|hung|kill\w*|reset\w*|freez\w*|froze|brick\w*|]]
    .. [[t(?:akes?|ook)(?: down)?)\W+(?:(?:the|its|an?|whole|entire) )*]]
    .. [[(?:GPU|device|card|host|machine|node|driver|system)|]]
    .. [[\b(?:GPU|device|card|host|machine|node|driver)\W+(?:was |is |gets )?]]
    .. [[(?:los[st]|hang|hung|reset|crash|freez|disappear|f[ae]lls? off)]]
)

--- Whether a reason, which a person or outlast wrote, says so.
---@param reason? string
---@return boolean
function wedges.is_described(reason)
  return reason ~= nil and REASONS:find(reason) ~= nil
end

return wedges
