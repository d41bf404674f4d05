--- What outlast says of itself: `--version`, and `outlast generate`.
local argparse = require "argparse"
local tables = require "outlast.util.tables"
local version = require "outlast.util.version"

local DESCRIPTION = [[
Prints the manual page, or a shell's completions. `make install` and the packages have them in
place already.]]

local EXAMPLES = [[
Examples:
   outlast generate man | man -l -
   source <(outlast generate bash)]]

local function show_version()
  local libraries = require "outlast.core.libraries"
  print("outlast " .. version)
  for name, release in tables.sorted(tables.overlay(libraries, { argparse = argparse.version })) do
    local note = name == "glibc" and " (the system's)" or ""
    print(("  %s %s"):format(name, release:match "^[%d.]*" .. note):match "^.*%S")
  end
  os.exit(0)
end

--- argparse would offer them all the same.
---@param command table
local function drop_hidden(command)
  local shown = {}
  for _, option in ipairs(command._options) do
    shown[#shown + 1] = not option._hidden and option or nil
  end
  command._options = shown
  for _, inner in ipairs(command._commands) do
    drop_hidden(inner)
  end
end

---@param parser table
---@return outlast.Handlers
return function(parser)
  parser:flag("--version", "Show the version, and those of its libraries."):action(show_version)
  local command = parser:command("generate"):summary "Print the manual page, or completions."
  command:description(DESCRIPTION):epilog(EXAMPLES)
  command:argument("what", "What to print."):choices { "man", "bash", "zsh", "fish" }
  return {
    generate = function(arguments)
      drop_hidden(parser)
      local write = parser[("get_%s_complete"):format(arguments.what)] or require "outlast.cli.man"
      io.stdout:write(write(parser))
    end,
  }
end
