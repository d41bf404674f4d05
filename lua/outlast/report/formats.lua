--- Renders a report in a given format. Only that format's modules are loaded.
local BundleReader = require "outlast.store.bundle_reader"
local Folder = require "outlast.store.folder"
local Merged = require "outlast.query.merged"
local Results = require "outlast.store.results"
local explanations = require "outlast.query.explanations"
local features = require "outlast.model.features"
local json = require "outlast.core.json"
local report = require "outlast.report"
local sources = require "outlast.query.sources"
local system = require "outlast.core.system"
local words = require "outlast.util.words"

local formats = {}

---@alias outlast.Format "text"|"md"|"html"|"json"|"junit"

--- Markdown is shortened to at most `room` bytes. A format that lists every test gives its text to
--- `write` in pieces, if there is such a function, and then returns "".
---@alias outlast.Renderer fun(room: integer?, newline: string?, write: outlast.Sink?): string

---@param merged outlast.Merged
---@param format outlast.Format
---@param explained? table<string, outlast.ExplainedCause?> by `cause_id`
---@return outlast.Renderer
local function of_verdicts(merged, format, explained)
  return function(room, newline, write)
    local pieces = {}
    write = write or function(piece)
      pieces[#pieces + 1] = piece
    end
    if format == "junit" then
      require "outlast.report.junit"(merged, write)
      return table.concat(pieces)
    end
    local data, members = report.of(merged, explained)
    if format == "json" then
      return json.encode(data, true)
    elseif format == "html" then
      require("outlast.report.html_page").write(merged, data, members, write)
      return table.concat(pieces)
    elseif format == "md" then
      return require("outlast.text.markdown").fit(function(limits)
        return require("outlast.report.contents").sections(data, members, limits)
      end, room, newline)
    end
    return require("outlast.report.text").render(data, merged:name())
  end
end

local ON_A_TERMINAL = { rows = 100, entries = 20, examples = 5, is_terminal = true }
local WHOLE = { rows = math.maxinteger, entries = math.maxinteger, examples = 100 }
local ON_A_PAGE = { rows = 2000, entries = 2000, examples = 100, is_page = true }

---@param sections outlast.Section[]
---@param name string
---@return string
local function page_of(sections, name)
  local html = require "outlast.text.html"
  local page, bodies = system.embedded "lua/outlast/report/page", {}
  for index = 2, #sections do
    bodies[index - 1] = { title = sections[index].title, body = html.blocks(sections[index]) }
  end
  local fields = {
    title = sections[1].title,
    name = words.markup(words.line(name)),
    style = page["report.css"],
    summary = html.blocks(sections[1]),
  }
  return html.page(page["findings.html"], fields, bodies)
end

--- Markdown that is not shortened to fit a GitHub issue.
---@param document fun(findings: table, limits: outlast.Limits): outlast.Section[]
---@param findings table
---@return string
function formats.whole_markdown(document, findings)
  return require("outlast.text.markdown").render(document(findings, WHOLE))
end

--- Renders findings that have a document and are also plain data.
---@param findings table
---@param document fun(findings: table, limits: outlast.Limits): outlast.Section[]
---@param format? string
---@param name string for a page's title
---@return outlast.Renderer
function formats.of_findings(findings, document, format, name)
  local function sections(limits)
    return document(findings, limits)
  end
  return function(room, newline)
    return format == "json" and json.encode(findings, true)
      or format == "md" and require("outlast.text.markdown").fit(sections, room, newline)
      or format == "html" and page_of(sections(ON_A_PAGE), name)
      or require("outlast.text.plain").render(sections(ON_A_TERMINAL))
  end
end

--- The report of an experiment, a bisection or an explanation.
---@param results outlast.Results
---@param format outlast.Format
---@param findings? table if the caller has already computed them
---@return outlast.Renderer
function formats.of_trials(results, format, findings)
  local mode = results.kind.trial_mode()
  findings = findings or mode.findings(results)
  local render = formats.of_findings(findings, mode.document, format, results.folder.name)
  return function(room, newline)
    local is_whole = format == "md" and mode.is_whole and not room
    return is_whole and formats.whole_markdown(mode.document, findings) or render(room, newline)
  end
end

---@param results outlast.Results
---@param format outlast.Format
---@param explained? table<string, outlast.ExplainedCause?> by `cause_id`
---@return outlast.Renderer
function formats.of_run(results, format, explained)
  if results.kind.trial_mode then
    return formats.of_trials(results, format)
  end
  return of_verdicts(Merged.of_run(results), format, explained)
end

---@param names string[]
---@param format outlast.Format
---@param options outlast.MergeOptions
---@return outlast.Renderer
---@return string? block for --update: a report on trials must not replace a report on verdicts
function formats.of_sources(names, format, options)
  local is_sole = #names == 1 and format ~= "junit"
  local is_packed = is_sole and not (options.policy or {})[1] and BundleReader.top_of(names[1])
  local first = is_sole and Folder.at(names[1]):first_record()
  if is_packed or first and features.kind_of(first).trial_mode then
    local results = Results.view(names[1])
    return formats.of_run(results, format), results.kind.trial_mode and results.kind.name
  end
  local others, all = explanations.split(names)
  local merged = sources.read(others, options)
  return of_verdicts(merged, format, all[1] and explanations.by_cause(all, merged))
end

return formats
