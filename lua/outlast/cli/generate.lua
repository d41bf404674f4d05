--- `outlast generate`. The manual page, in roff, is made from the parser, so it matches `--help`.
local tables = require "outlast.util.tables"
local version = require "outlast.util.version"

---@type outlast.Commands
local commands = {}

local FILES = {
  { "/etc/outlast/policies, ~/.config/outlast/policies", "Policies that have names." },
  { "~/.cache/outlast", "Compiled kernels and the pytest agent. Any of it can be removed." },
}

local VARIABLES = {
  { "OUTLAST_POLICY_PATH", "More folders of policies, with colons between." },
  { "ROCR_VISIBLE_DEVICES, HIP_VISIBLE_DEVICES", "The GPUs that a run chooses from." },
  { "NO_COLOR", "Turns colour off." },
}

---@param text string
---@return string
local function escape(text)
  local spellings =
    { ["\\"] = "\\e", ["-"] = "\\-", ["'"] = "\\(aq", ["`"] = "\\(ga", ["~"] = "\\(ti" }
  return (("\n" .. text):gsub("[\\'`~-]", spellings):gsub("\n%.", "\n\\&."):sub(2))
end

---@param text? string
---@return string
local function verbatim(text)
  return text and (".PP\n.nf\n%s\n.fi\n"):format(escape(text)) or ""
end

---@param entries string[][] each a term and its meaning
---@return string
local function terms(entries)
  return table.concat(tables.map(entries, function(entry)
    return (".TP\n\\fB%s\\fR\n%s\n"):format(escape(entry[1]), escape(entry[2]))
  end))
end

---@param command table argparse's
---@return string
local function arguments_of(command)
  local entries = {}
  for _, element in ipairs(tables.join(command._arguments, command._options)) do
    local names, values = element._aliases, table.concat(element:_get_argument_list(), " ")
    local term = names and (table.concat(names, ", ") .. " " .. values):match "^.*%S" or values
    entries[#entries + 1] = element._name ~= "-h" and { term, element:_get_description() } or nil
  end
  return terms(entries)
end

---@param parent table
---@return string
local function commands_of(parent)
  local roff = {}
  for index, command in ipairs(parent._commands) do
    roff[index] = (".SS %s\n"):format(command:_get_fullname())
      .. verbatim((command:get_usage():gsub("^Usage: ", ""):gsub("\n       ", "\n")))
      .. (".PP\n%s\n"):format(escape(command._description))
      .. arguments_of(command)
      .. verbatim(command._epilog)
      .. commands_of(command)
  end
  return table.concat(roff)
end

---@param parser table
---@return string
local function manual(parser)
  local statuses = parser._epilog:match "Exit status:\n(.-)\n\n"
  return table.concat {
    ('.TH OUTLAST 1 "" "outlast %s"\n.nh\n.ad l\n'):format(version),
    ".SH NAME\noutlast \\- run test suites on GPUs that crash, hang and vanish\n",
    ".SH SYNOPSIS\n\\fBoutlast\\fR \\fICOMMAND\\fR [\\fIARGUMENT\\fR...]\n",
    (".SH DESCRIPTION\n%s\n%s"):format(escape(parser._description), arguments_of(parser)),
    ".SH COMMANDS\n" .. commands_of(parser),
    ".SH EXIT STATUS\n" .. verbatim(statuses):sub(#".PP\n" + 1),
    ".SH ENVIRONMENT\n" .. terms(VARIABLES),
    ".SH FILES\n" .. terms(FILES),
    ".SH SEE ALSO\nThe whole manual is in \\fIshare/doc/outlast\\fR, beside the examples.\n",
  }
end

--- argparse would include hidden options in the completions.
---@param command table
local function drop_hidden(command)
  command._options = tables.without(command._options, function(option)
    return option._hidden
  end)
  for _, inner in ipairs(command._commands) do
    drop_hidden(inner)
  end
end

function commands.generate(command, parser)
  command:description [[
Prints the manual page, or a shell's completions. `make install` and the packages already install
them.]]
  command:epilog "Examples:\n   outlast generate man | man -l -\n   source <(outlast generate bash)"
  command:argument("what", "What to print."):choices { "man", "bash", "zsh", "fish" }
  return function(arguments)
    drop_hidden(parser)
    local render = parser[("get_%s_complete"):format(arguments.what)] or manual
    io.stdout:write(render(parser))
  end
end

return commands
