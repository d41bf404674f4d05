--- Reading a good and a bad environment, as two arms.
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

--- A shell's own bookkeeping.
local OF_THE_SHELL = tables.set { "_", "OLDPWD", "PWD", "SHLVL" }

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

--- A value as a shell or a .env file quotes it. Nil if a quote is not closed.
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
  -- Otherwise any quotes are part of it, as in "-a" "-b".
  local is_whole = at and (value:find("^%s*$", at) or value:find("^%s+#", at))
  return is_whole and table.concat(pieces) or value
end

--- As `env`, `printenv` or `export -p` print them, or a .env file has them.
---@param text string
---@return table<string, string>
local function parse_lines(text)
  local variables, number, next_line = {}, 0, (text .. "\n"):gmatch "(.-)\n"
  local is_printed = tables.any(tables.keys(OF_THE_SHELL), function(name)
    return ("\n" .. text):find("\n" .. name .. "=", 1, true)
  end)
  local function read()
    number = number + 1
    return next_line()
  end
  for line in read do
    local bare = line:gsub("^%s*export%s+", ""):gsub("^%s*declare %-%a+%s+", "")
    local name, value = bare:match "^%s*([^%s=#][^%s=]*)=(.*)$"
    local began = number
    if name and value:find "^%(%) {" then -- an exported function, which is for bash alone
      while value and not (value == "}" or value:find "^%(%) {.*}$") do
        value = read()
      end
    elseif name then
      while not unquote(value) do
        value = value
          .. "\n"
          .. (read() or failure.raise("line %d: its quote is never closed", began))
      end
      local is_bare = unquote(value) == value and not is_printed
      if is_bare and value:find "%s#" then
        failure.raise("line %d: the `#` may begin a comment or not: quote the value", began)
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

--- As `env -0` prints them, and /proc has them.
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
  if Folder.at(path):holds_run() or BundleReader.top_of(path) then
    return (Results.view(path):last "launch" or {}).environment or {}
  end
  local bytes = file.read_saved(path)
  local text = failure.within(path, lists.text_of, bytes)
  return failure.within(
    path,
    text:find "\0" and parse_exact or parse_lines,
    text:find "\0" and bytes or text
  )
end

--- Each arm has its own variables, and lacks those that only the other has. Secrets would have to
--- be written down, and GPUs are outlast's to choose, so those stay as they are exported.
---@param good string
---@param bad string
---@return outlast.Arm[]
---@return table<string, string> shared what both have, and is nobody's business to write down
return function(good, bad)
  local given, passed_over, shared = { read(good), read(bad) }, {}, {}
  local arms = { { name = "good", env = {} }, { name = "bad", env = {} } }
  local pins = tables.set(visibility.VARIABLES)
  for name in tables.sorted(tables.overlay(given[1], given[2])) do
    local differs = given[1][name] ~= given[2][name]
    local is_secret = tables.any(given, function(variables)
      local value = variables[name]
      return value and environment.is_hidden(environment.hide(name, value))
    end)
    if is_secret or pins[name] or OF_THE_SHELL[name] then
      passed_over[#passed_over + 1] = differs and not OF_THE_SHELL[name] and name or nil
    elseif differs or environment.is_relevant(name) then
      arms[1].env[name], arms[2].env[name] = given[1][name] or false, given[2][name] or false
    else
      shared[name] = given[1][name]
    end
  end
  if passed_over[1] then
    local notice = "warning: these differ too, and are not tried, being secrets or choices of GPU"
    say("%s: %s", notice, words.some(passed_over, 10))
  end
  return arms, shared
end
