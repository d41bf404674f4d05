--- What counts as a secret within text, and the masks that hide it. docs/bundles.md has the rules.
local environment = require "outlast.run.environment"
local file = require "outlast.core.file"
local mask = require "outlast.core.mask"
local regex = require "outlast.core.regex"
local system = require "outlast.core.system"
local tables = require "outlast.tables"

local secrets = {}

--- A shorter value, such as "1", "true" or "root", is all over any log by chance.
local SHORTEST = 6

--- Of a line of a value that has several, such as a key.
local SHORTEST_LINE = 16

--- After any other option, such as --no-auth, the next word may well be a test.
local TAKES_A_SECRET = regex.compile "^(?!no-).*(?:token|password|secret|key)$"

--- As an environment or a policy has it. Code that says `EOS_TOKEN = tokenizer.eos` is left alone.
local ASSIGNED = [[(?:["']?\]? ?[=:] ?["']|=|: )\K[^\s"'<,;$]{6,}]]

--- Each begins with a few fixed bytes, which PCRE2 looks for many at a time.
local SHAPES = {
  [[://\K(?:[^/\s"'<>]+|[^/\s"'<>:]+:[^/\s"<>,]+)(?=@)]],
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
  [[uthorization["']?: ["']?(?:Basic|Bearer|[Tt]oken) \K[\w.~+/=-]{6,}]],
  [[Cookie["']?: ["']?\K[\w.-]+=[^\r\n"']{6,}]],
  [[TOKEN]] .. ASSIGNED,
  [[SECRET]] .. ASSIGNED,
  [[PASS(?:WORD|WD|PHRASE)]] .. ASSIGNED,
  [[_KEY(?<=API_KEY|ACCESS_KEY|PRIVATE_KEY|SECRET_KEY)]] .. ASSIGNED,
  [[ken=(?<=[?&;_-]token=)\K[\w.~+/%-]{12,}]],
  [[assword(?:=|(?<=--password) |["']: ?["'])\K[^\s"'<,;&$)]{4,}]],
  [[[Kk]ey(?<=[Aa]pi[_-].ey)(?:=|: |["']: ?["'])\K[\w.~+/%-]{12,}]],
  [[ignature=(?<=-Signature=)\K[\w%]{16,}]],
}

--- How Python, JSON and shells quote: a pattern, and what replaces it.
local ESCAPES = {
  { '["\\]', "\\%0" },
  { "['\\]", "\\%0" },
  { "\\", "\\\\" },
  { '["\\$`]', "\\%0" }, -- as bash exports it
  { "'", "'\\''" },
  { "'", [['"'"']] },
}

---@param text string
---@param pattern string of one character
---@param format string of its code
---@return string
local function encoded(text, pattern, format)
  return (
    text:gsub(pattern, function(character)
      return format:format(#character > 1 and utf8.codepoint(character) or character:byte())
    end)
  )
end

--- The ways in which a test may print a value: as it is, within quotes, in a URL, or as pytest
--- shortens it in an assertion.
---@param value string
---@return string[]
local function spellings_of(value)
  local in_url = encoded(value, "[^%w._~-]", "%%%02X")
  local spellings = { value, in_url, (in_url:gsub("%%20", "+")), (in_url:gsub("%%2F", "/")) }
  for _, escape in ipairs(ESCAPES) do
    spellings[#spellings + 1] = value:gsub(escape[1], escape[2])
  end
  spellings[#spellings + 1] = encoded(value, "[\128-\255]", "\\x%02x")
  for _, format in ipairs(utf8.len(value) and { "\\u%04x", "\\x%02x" } or {}) do
    spellings[#spellings + 1] = encoded(value, "[\194-\244][\128-\191]+", format)
  end
  spellings[#spellings + 1] = #value > 28 and value:sub(1, 12) .. "..." .. value:sub(-13) or nil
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
        local is_path = file.kind(part:match "^/[^/]+/" or "") ~= nil
        if #part >= SHORTEST and not is_path and part ~= environment.HIDDEN then
          found = tables.overlay(found, tables.set(spellings_of(part)))
        end
      end
    end
  end
  return tables.keys(found)
end

--- The options among pytest's arguments, as if they were variables: --hub-token X is `hub_token`.
---@param arguments string[]
---@return table<string, string>
function secrets.among(arguments)
  local variables = {}
  for index, argument in ipairs(arguments) do
    local name, rest = argument:match "^%-%-([%w_-]+)(.*)$"
    if name then
      local takes_next = rest == "" and TAKES_A_SECRET:find(name)
      variables[name:gsub("-", "_")] = takes_next and arguments[index + 1] or rest:match "^=(.*)"
    end
  end
  return variables
end

--- For what a launch saves: the values, which nobody may know by the time that it is bundled.
---@param settings outlast.Settings
---@param run outlast.RunRecord
---@return string[]
function secrets.of_launch(settings, run)
  ---@type table<string, string|false>[]
  local environments = { settings.machine.variables, secrets.among(run.pytest_args) }
  for _, arm in ipairs(settings.design and settings.design.arms or {}) do
    environments[#environments + 1] = arm.env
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
