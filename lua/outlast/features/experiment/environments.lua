--- Reads a good and a bad environment as two arms.
local BundleReader = require "outlast.store.bundle_reader"
local Folder = require "outlast.store.folder"
local Results = require "outlast.store.results"
local environment = require "outlast.util.environment"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local lists = require "outlast.store.lists"
local say = require "outlast.util.say"
local tables = require "outlast.util.tables"
local visibility = require "outlast.model.visibility"
local words = require "outlast.util.words"

--- Variables that a shell sets for itself.
local SHELL_VARIABLES = tables.set { "_", "OLDPWD", "PWD", "SHLVL" }

--- The quoted piece of a shell's word that begins at `first`, and where the next begins.
---@param word string
---@param first integer
---@return string? piece nil if its quote is not closed
---@return integer after
local function read_piece(word, first)
  if word:find("^\\'", first) then
    return "'", first + 2
  elseif word:find("^'", first) then
    return word:match("^'([^']*)'()", first)
  end
  local after = word:sub(first):gsub("\\.", "__"):match '^"[^"]*"()'
  local piece = after and word:sub(first + 1, first + after - 3):gsub('\\([\\"$`])', "%1")
  return piece, first + (after or 0) - 1
end

--- Removes the quotes of a shell or a .env file from a value. Nil if a quote is not closed.
---@param value string
---@return string?
local function unquote(value)
  local pieces, at = {}, value:match "^%s*()[\"']"
  while at and (value:find("^[\"']", at) or value:find("^\\'", at)) do
    local piece, after = read_piece(value, at)
    if not piece then
      return nil
    end
    pieces[#pieces + 1], at = piece, after
  end
  -- Otherwise any quotes are part of the value, as in "-a" "-b".
  local is_whole = at and (value:find("^%s*$", at) or value:find("^%s+#", at))
  return is_whole and table.concat(pieces) or value
end

--- Parses the output of `env`, `printenv` or `export -p`, or a .env file.
---@param text string
---@return table<string, string>
local function parse_lines(text)
  local variables, number, next_line = {}, 0, (text .. "\n"):gmatch "(.-)\n"
  local is_printed = tables.any(tables.keys(SHELL_VARIABLES), function(name)
    return ("\n" .. text):find("\n" .. name .. "=", 1, true)
  end)
  local function read()
    number = number + 1
    return next_line()
  end
  for line in read do
    local bare = line:gsub("^%s*export%s+", ""):gsub("^%s*declare %-%a+%s+", "")
    local name, value = bare:match "^%s*([^%s=#][^%s=]*)=(.*)$"
    local first_line = number
    if name and value:find "^%(%) {" then -- an exported function, which only bash uses
      while value and not (value == "}" or value:find "^%(%) {.*}$") do
        value = read()
      end
    elseif name then
      while not unquote(value) do
        local more = read() or failure.raise("line %d: its quote is never closed", first_line)
        value = value .. "\n" .. more
      end
      local is_bare = unquote(value) == value and not is_printed
      if is_bare and value:find "%s#" then
        failure.raise("line %d: the `#` may begin a comment or not: quote the value", first_line)
      end
      variables[name] = is_bare and words.trim(value) or unquote(value)
    elseif
      not (line:find "^%s*$" or line:find "^%s*#" or bare ~= line and bare:find "^[%w_]+$")
    then
      local advice = "line %d is not NAME=VALUE, with no space before the `=`. If a value has "
        .. "several lines, save the environment with `env -0`"
      failure.raise(advice, number)
    end
  end
  return variables
end

--- Parses the output of `env -0`, or /proc/PID/environ.
---@param bytes string
---@return table<string, string>
local function parse_exact(bytes)
  local variables = {}
  for entry in bytes:gmatch "[^%z]+" do
    local name, value = entry:match "^([^=]+)=(.*)$"
    if not name and entry:find "%S" then
      failure.raise "it is not text: save it with `env` or `env -0`"
    elseif name and not value:find "^%(%) {" then
      variables[name] = value
    end
  end
  return variables
end

---@param path string a file, or a run
---@return table<string, string>
local function read(path)
  if Folder.at(path):has_run() or BundleReader.top_of(path) then
    return (Results.view(path):last "launch" or {}).environment or {}
  end
  local bytes = file.read_saved(path)
  local text = failure.within(path, lists.text_of, bytes)
  if text:find "\0" then
    return failure.within(path, parse_exact, bytes)
  end
  return failure.within(path, parse_lines, text)
end

--- Each arm sets its own variables, and unsets those that only the other arm has. Secrets must not
--- be saved, and outlast chooses the GPUs, so those variables keep their exported values.
---@param good string
---@param bad string
---@return outlast.Arm[]
---@return table<string, string> shared other variables with equal values, which must not be saved
return function(good, bad)
  local given, skipped, shared = { read(good), read(bad) }, {}, {}
  local arms = { { name = "good", env = {} }, { name = "bad", env = {} } }
  local pins = tables.set(visibility.VARIABLES)
  for name in tables.sorted(tables.overlay(given[1], given[2])) do
    local differs = given[1][name] ~= given[2][name]
    local is_secret = tables.any(given, function(variables)
      local value = variables[name]
      return value and environment.is_hidden(environment.hide(name, value))
    end)
    if is_secret or pins[name] or SHELL_VARIABLES[name] then
      skipped[#skipped + 1] = differs and not SHELL_VARIABLES[name] and name or nil
    elseif differs or environment.is_relevant(name) then
      arms[1].env[name], arms[2].env[name] = given[1][name] or false, given[2][name] or false
    else
      shared[name] = given[1][name]
    end
  end
  if skipped[1] then
    local notice = "warning: these also differ, but are not tried: they are secrets or choose GPUs"
    say("%s: %s", notice, words.some(skipped, 10))
  end
  return arms, shared
end
