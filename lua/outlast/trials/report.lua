--- The answer of an experiment or a bisection, in each format.
local json = require "outlast.core.json"
local markdown = require "outlast.report.markdown"
local markup = require "outlast.report.markup"
local plain = require "outlast.report.plain"
local system = require "outlast.core.system"
local words = require "outlast.words"

local ON_A_TERMINAL = { rows = 100, entries = 20, examples = 5 }
local ON_A_PAGE = { rows = 2000, entries = 2000, examples = 100 }

---@param sections outlast.Section[]
---@param name string
---@return string
local function page_of(sections, name)
  local page, bodies = system.embedded "lua/outlast/report/page", {}
  for index = 2, #sections do
    bodies[index - 1] = { title = sections[index].title, body = markup.blocks(sections[index]) }
  end
  local parts = {
    title = sections[1].title,
    name = words.markup(words.line(name)),
    style = page["report.css"],
    summary = markup.blocks(sections[1]),
  }
  parts.links, parts.sections = markup.sections(bodies)
  return (page["findings.html"]:gsub("{{(%l+)}}", parts))
end

---@param results outlast.Results
---@param format outlast.Format
---@param findings? table if they are at hand
---@return outlast.Renderer
return function(results, format, findings)
  local programme = results:programme()
  ---@cast programme outlast.TrialProgramme
  findings = findings or programme.findings(results)
  local function sections(limits)
    return programme.document(findings, limits)
  end
  return function(room, newline)
    return format == "json" and json.encode(findings, true)
      or format == "md" and markdown.fit(sections, room, newline)
      or format == "html" and page_of(sections(ON_A_PAGE), results.folder.name)
      or plain(sections(ON_A_TERMINAL))
  end
end
