--- Renders a report as one self-contained HTML file. Only its list of tests needs JavaScript.
local contents = require "outlast.report.contents"
local html = require "outlast.text.html"
local json = require "outlast.core.json"
local phrases = require "outlast.text.phrases"
local states = require "outlast.model.states"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local timeline = require "outlast.report.timeline"
local words = require "outlast.util.words"

local html_page = {}

--- Tests beyond these limits are still in the page's list of tests.
local LIMITS = { rows = 2000, entries = 100, examples = 20 }

--- Bytes of test output in a page. Each failure gets an equal share, between MIN and MAX.
local OUTPUT_BUDGET, MIN_OUTPUT, MAX_OUTPUT = 24 << 20, 512, 64 << 10

--- Keeps the start, which shows what ran, and the end, which shows how it failed.
---@param output string
---@param most integer bytes
---@return string
local function shortened(output, most)
  if #output > most then
    local gap = "\n--- %s left out here; `outlast show` has them ---\n"
    output = output:sub(1, most // 4)
      .. gap:format(words.bytes(#output - most))
      .. output:sub(most // 4 - most)
  end
  return words.plain(output)
end

--- The data for page/report.js, as JSON that is safe inside a <script>. A text that many tests
--- share is stored once.
---@param merged outlast.Merged
---@param data outlast.Report
---@param members outlast.Members
---@return string
local function test_list_json(merged, data, members)
  local texts, positions = { "" }, { [""] = 0 }
  local function shared(text)
    text = text or ""
    if not positions[text] then
      positions[text], texts[#texts + 1] = #texts, text
    end
    return positions[text]
  end
  local causes, cause_names, tests = {}, {}, {}
  for position, cause in ipairs(data.causes) do
    cause_names[position] = words.line(phrases.cause_name(cause), 80)
    for _, node in ipairs(members[cause]:ids()) do
      causes[node] = position
    end
  end
  local share = OUTPUT_BUDGET // math.max(#data.failures + #data.flaky, 1)
  local most = math.max(MIN_OUTPUT, math.min(share, MAX_OUTPUT))
  for result in merged:each() do
    local suite = test_ids.suite_of(result.node)
    local output = (result.flaky or states.is_failure(result)) and merged:output_of(result)
    local tags = { table.unpack(result.signals) }
    tags[#tags + 1] = result.reason
    tags[#tags + 1] = result.flaky and "flaky" or nil
    tags[#tags + 1] = result.known and "known" or nil
    tags[#tags + 1] = result.quarantined and "quarantined" or nil
    tests[#tests + 1] = {
      shared(suite),
      result.node:sub(#suite + 1),
      shared(result.state),
      shared(table.concat(tags, " ")),
      result.attempts,
      result.duration,
      shared((result.signature or result.message) and phrases.cause(result)),
      causes[result.node] or 0,
      shared(result.known and phrases.known(result)),
      shared(result.source and phrases.origin(result)),
      shared(output and shortened(output, most) or nil),
    }
  end
  return (json.encode({ texts = texts, tests = tests, causes = cause_names }):gsub("<", "\\u003c"))
end

---@return string
local function render_legend()
  local parts = tables.map(states.all, function(state)
    return ('<span><i class="%s"></i>%s</span>'):format(state, state)
  end)
  return ('<p class="legend" aria-hidden="true">%s</p>'):format(table.concat(parts))
end

---@param merged outlast.Merged
---@param data outlast.Report
---@param members outlast.Members
---@return string
function html_page.render(merged, data, members)
  local page, bodies = system.embedded "lua/outlast/report/page", {}
  local sections, charts = contents.sections(data, members, LIMITS), timeline.render(merged)
  for index = 2, #sections do
    if charts and sections[index].title == "Suites" then
      bodies[#bodies + 1] = { title = "Timeline", body = page["legend.html"] .. charts }
    end
    bodies[#bodies + 1] = { title = sections[index].title, body = html.blocks(sections[index]) }
  end
  bodies[#bodies + 1] = { title = "Tests", body = page["tests.html"] }
  local fields = {
    name = words.markup(merged:name()),
    style = page["report.css"],
    script = page["report.js"],
    summary = html.bar(data.totals) .. render_legend() .. html.blocks(sections[1]),
    data = test_list_json(merged, data, members),
  }
  return html.page(page["report.html"], fields, bodies)
end

return html_page
