--- Renders a report as one self-contained HTML file. Only its list of tests needs JavaScript.
local contents = require "outlast.report.contents"
local core = require "outlast.core.report"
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
local LIMITS = { rows = 2000, entries = 100, examples = 20, has_all_tests = true }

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

---@param result outlast.Result
---@return string
local function tags_of(result)
  local tags = { table.unpack(result.signals) }
  tags[#tags + 1] = result.reason
  tags[#tags + 1] = result.rank and "rank-" .. result.rank
  tags[#tags + 1] = result.cause_id
  tags[#tags + 1] = result.flaky and "flaky" or nil
  tags[#tags + 1] = result.known and "known" or nil
  tags[#tags + 1] = result.quarantined and "quarantined" or nil
  return table.concat(tags, " ")
end

--- Writes the data for page/report.js, as JSON that is safe inside a <script>. A text that many
--- tests share is stored once, and so is a kind: see src/report/page_rows.h.
---@param merged outlast.Merged
---@param data outlast.Report
---@param members outlast.Members
---@param write outlast.Sink
local function write_test_list(merged, data, members, write)
  local texts, positions, kinds = { "" }, { [""] = 0 }, {}
  local function shared(text)
    text = text or ""
    if not positions[text] then
      positions[text], texts[#texts + 1] = #texts, text
    end
    return positions[text]
  end
  local causes, cause_names = {}, {}
  for position, cause in ipairs(data.causes) do
    cause_names[position] = words.line(phrases.cause_line(cause), 80)
    for _, node in ipairs(members[cause]:ids()) do
      causes[node] = position
    end
  end
  local share = OUTPUT_BUDGET // math.max(#data.failures + #data.flaky, 1)
  local most, how = math.max(MIN_OUTPUT, math.min(share, MAX_OUTPUT)), { write = write }
  function how.kind_of(result)
    kinds[#kinds + 1] = {
      shared(test_ids.suite_of(result.node)),
      shared(result.state),
      shared(tags_of(result)),
      result.attempts,
      shared((result.signature or result.message) and phrases.cause(result)),
      causes[result.node] or 0,
      shared(result.known and phrases.known(result)),
      shared(result.source and phrases.origin(result)),
    }
    return #kinds - 1
  end
  function how.output_of(result)
    local output = merged:output_of(result)
    return output and shortened(output, most)
  end
  local function write_json(before, value)
    write(before .. json.encode(value):gsub("<", "\\u003c"))
  end
  write '{"rows":['
  core.write_rows(merged:list(), how)
  write_json('],"kinds":', kinds)
  write_json(',"causes":', cause_names)
  for index, text in ipairs(texts) do
    write_json(index == 1 and ',"texts":[' or ",", text)
  end
  write "]}"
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
---@param write outlast.Sink
function html_page.write(merged, data, members, write)
  local page, bodies = system.embedded "lua/outlast/report/page", {}
  local sections, charts = contents.sections(data, members, LIMITS), timeline.render(merged)
  for index = 2, #sections do
    if charts and sections[index].title == "Suites" then
      bodies[#bodies + 1] = { title = "Timeline", body = page["legend.html"] .. charts }
    end
    bodies[#bodies + 1] = { title = sections[index].title, body = html.blocks(sections[index]) }
  end
  table.insert(bodies, data.causes[1] and 2 or 1, { title = "Tests", body = page["tests.html"] })
  local fields = {
    name = words.markup(merged:name()),
    style = page["report.css"],
    script = page["report.js"],
    summary = html.bar(data.totals) .. render_legend() .. html.blocks(sections[1]),
  }
  local before, after = page["report.html"]:match "^(.*){{data}}(.*)$"
  write(html.page(before, fields, bodies))
  write_test_list(merged, data, members, write)
  write(html.page(after, fields, {}))
end

return html_page
