--- What counts as a secret within text, and the masks that hide it. docs/bundles.md has the rules.
local environment = require "outlast.run.environment"
local file = require "outlast.core.file"
local mask = require "outlast.core.mask"
local system = require "outlast.core.system"
local tables = require "outlast.tables"

local secrets = {}

--- A shorter value, such as "1", "true" or "root", is all over any log by chance.
local SHORTEST = 6

--- Of a line of a value that has several, such as a key.
local SHORTEST_LINE = 16

--- As an environment or a policy has it. Code that says `EOS_TOKEN = tokenizer.eos` is left alone.
local ASSIGNED = [[(?:["']?\]? ?[=:] ?["']|=|: )\K[^\s"'<,;$]{6,}]]

--- Each begins with a few fixed bytes, which PCRE2 looks for many at a time.
local SHAPES = {
  [[://\K[^/\s"'<>]+(?=@)]],
  [[gh[pousr]_[A-Za-z0-9]{30,}]],
  [[github_pat_\w{22,}]],
  [[glpat-[\w-]{20,}]],
  [[hf_[A-Za-z0-9]{30,}]],
  [[(?<![A-Za-z0-9])sk-[\w-]{32,}]],
  [[xox[abeprs]-[\w-]{10,}]],
  [[hooks\.slack\.com/services/\K[\w/]{20,}]],
  [[A[KS]IA[A-Z0-9]{16}]],
  [[AIza[\w-]{35}]],
  [[pypi-AgE[\w-]{50,}]],
  [[npm_[A-Za-z0-9]{36}]],
  [[dckr_pat_[\w-]{20,}]],
  [[eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]*]],
  [[BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----\K(?:(?s:.{16,8000}?)(?=-----END)|[\w+/=\s\\]{16,8000})]],
  [[Bearer \K[\w.~+/=-]{16,}]],
  [[uthorization["']?: ["']?(?:Basic|[Tt]oken) \K[\w.~+/=-]{8,}]],
  [[TOKEN]] .. ASSIGNED,
  [[SECRET]] .. ASSIGNED,
  [[PASS(?:WORD|WD|PHRASE)]] .. ASSIGNED,
  [[_KEY(?<=API_KEY|ACCESS_KEY|PRIVATE_KEY|SECRET_KEY)]] .. ASSIGNED,
  [[ken=(?<=[?&;_-]token=)\K[\w.~+/%-]{12,}]],
  [[word=(?<=[?&;-][Pp]assword=)\K[^\s"'<,;&$]{4,}]],
}

---@param byte string
---@return string
local function percent(byte)
  return ("%%%02X"):format(byte:byte())
end

--- The ways in which a test may print a value: as it is, within quotes, or in a URL.
---@param value string
---@return string[]
local function spellings_of(value)
  local doubled = value:gsub("\\", "\\\\")
  local spellings = { value, doubled }
  spellings[3] = doubled:gsub('"', '\\"')
  spellings[4] = doubled:gsub("'", "\\'")
  spellings[5] = value:gsub("[^%w._~-]", percent)
  for line in value:gmatch "[^\r\n]+" do
    spellings[#spellings + 1] = #line >= SHORTEST_LINE and not line:find "^%-%-%-%-%-" and line
      or nil
  end
  return spellings
end

--- The secrets in some environments, and in this process's own. The path of a file that holds a
--- secret is none itself.
---@param environments table<string, string|false>[]
---@param names table<string, true> of variables that are secret, though not named so
---@return string[]
function secrets.values(environments, names)
  local found = {}
  for _, variables in ipairs(tables.join(environments, { system.environment() })) do
    for name, value in pairs(variables) do
      local parts = value and (names[name] and { value } or environment.secrets_in(name, value))
      for _, part in ipairs(parts or {}) do
        local is_path = part:find "^/" and file.kind(part)
        if #part >= SHORTEST and not is_path and part ~= environment.HIDDEN then
          found = tables.overlay(found, tables.set(spellings_of(part)))
        end
      end
    end
  end
  return tables.keys(found)
end

--- For what a launch saves: the values, which nobody may know by the time that it is bundled.
---@param settings outlast.Settings
---@return string[]
function secrets.of_launch(settings)
  local environments = { settings.machine.variables } ---@type table<string, string|false>[]
  for index, arm in ipairs(settings.design and settings.design.arms or {}) do
    environments[index + 1] = arm.env
  end
  return secrets.values(environments, settings.stack.policy.bundle.secrets)
end

--- For a bundle: the values, and whatever looks like a secret.
---@param values string[]
---@param patterns string[] more of those
---@return outlast.Mask
function secrets.mask(values, patterns)
  return mask.new(values, tables.join(SHAPES, patterns))
end

return secrets
