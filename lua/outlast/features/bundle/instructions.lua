--- The part of a bundle's README that says how to reproduce each failure.
local document = require "outlast.text.document"
local explanation = require "outlast.report.explanation"
local phrases = require "outlast.text.phrases"
local repro = require "outlast.features.bundle.repro"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local literal = document.literal

local MAX_STEPS = 300

---@param image string
---@param setup outlast.LaunchSetup
---@return string[]
local function docker_line(image, setup)
  local devices = '  --device=/dev/kfd --device=/dev/dri --group-add "$(stat -c %g /dev/kfd)" \\'
  return tables.join(
    { "docker run --rm -it --ipc=host --cap-add SYSLOG --security-opt seccomp=unconfined \\" },
    { setup.gpus[1] and devices },
    { ('  -v "$PWD":/bundle -w /bundle %s bash'):format(words.quote(words.line(image))) }
  )
end

--- The commands that restore a checkout to the state that it had in a launch.
---@param setup outlast.LaunchSetup
---@return string[]
local function checkout_lines(setup)
  local survey = setup.survey --[[@as outlast.Survey]]
  local commit, diff = survey.build.commit, survey.diff
  -- With -C0, a secret that is masked in a line of context does not fail the patch.
  return {
    commit and 'git -C "$CHECKOUT" checkout ' .. words.quote(words.line(commit)),
    commit and diff and 'git -C "$CHECKOUT" apply -C0 "$PWD"/' .. words.quote(words.line(diff)),
  }
end

---@param generated outlast.GeneratedFiles
---@return outlast.Section
local function preparation(generated)
  local setup, section = generated.steps[1].setup, { title = "To reproduce" }
  local function add(text, script)
    section[#section + 1] = { paragraph = text }
    section[#section + 1] = script and { script = script }
  end
  local image = generated:image_of(setup)
  if image or setup.host.container then
    local text = "In this folder, start the container. If its image lacks the tests, add a `-v`:"
    add(text, docker_line(image or "IMAGE", setup))
  end
  local script = { "CHECKOUT=" .. words.quote(words.line(repro.checkout_of(setup))) }
  script = tables.join(script, checkout_lines(setup))
  add("Set the tests' folder" .. (script[2] and ", and restore the run's code:" or ":"), script)
  if script[2] then
    add "That leaves out new and binary files. Secrets in the diff are replaced with asterisks."
  end
  if next(setup.untracked or {}) then
    add "The script copies in the test files that git did not track, but not what they import."
  end
  local _, secrets = repro.changes_of(setup)
  if secrets[1] then
    add { "Export any of these secrets that the tests need: ", literal(table.concat(secrets, " ")) }
  end
  local needs = setup.run.adapter and "the programs, built as they were"
    or "an interpreter with pytest, which `--python` names"
  add(
    ("The script needs only bash and %s. It sets "):format(needs)
      .. "the variables of ROCm, the frameworks, Python, the policies and the tests as they were, "
      .. "turns core dumps off, and exits non-zero if a test fails again. "
      .. "This command runs all the steps below except quarantined steps. With `--all` it runs "
      .. "every failed or flaky test:",
    { 'bash repro.sh "$CHECKOUT"' }
  )
  return section
end

---@param step outlast.ReproStep
---@return string?
local function warning_for(step)
  local result = step.case.result
  if step.kind == "quarantined" then
    return "**Warning: this step can crash the host.** It runs a test that wedged, lost its "
      .. "GPU, or was running when the run died. Use a machine that you can reboot."
  elseif
    step.gpus > 0 and (result.signals[1] or result.signature or result.state == "timedout")
  then
    return "**Warning:** a fault or a hang can reset the GPU, or crash the host. Use a machine "
      .. "that you can reboot."
  end
  return nil
end

---@param step outlast.ReproStep
---@param generated outlast.GeneratedFiles
---@return outlast.Section
local function describe_step(step, generated)
  local case, section = step.case, { title = "Step " .. step.number }
  local result, attempt = case.result, case.attempt or {}
  local items = {}
  local function add(wanted, ...)
    items[#items + 1] = wanted and { ... } or nil
  end
  add(
    not step.explanation,
    "Test: ",
    literal(result.node),
    attempt.arm and { " under ", literal(attempt.arm) }
  )
  add(true, "Cause ", literal(step.group.id), ", of ", words.count(#step.group.cases, "test"))
  add(result.kernel and not step.explanation, "Kernel: ", literal(result.kernel))
  add(true, "Expect: ", literal(step.expected))
  add(result.message, "Message: ", literal(phrases.cause(result)))
  add(attempt.event == "incident", "That happened after the test, which has its own verdict.")
  if case.position > 0 and not step.is_least then
    local format = case.passes_alone and "It passed alone, so %s."
      or "It was not tried alone, so %s; `--alone` leaves those out."
    local earlier = words.count(case.position, "earlier test")
    add(true, format:format(("the step begins with %s of its process"):format(earlier)))
  elseif result.flaky and not step.is_least then
    add(true, "It is flaky, so it may take several tries.")
  end
  local output = attempt.output or case.outputs[#case.outputs]
  add(generated:has(output), "Output: ", literal(output))
  local warning = warning_for(step)
  section[1] = warning and { paragraph = warning }
  local flag = step.kind == "quarantined" and " --include-quarantined" or ""
  local script = { ('bash repro.sh "$CHECKOUT" --step %d%s'):format(step.number, flag) }
  local own, first = checkout_lines(step.setup), checkout_lines(generated.steps[1].setup)
  if own[1] and table.concat(own) ~= table.concat(first) then
    section[#section + 1] = { paragraph = "This test ran on different code. In a clean checkout:" }
    script = tables.join(own, script)
  end
  section[#section + 1] = { script = script }
  section[#section + 1] = { items = items }
  for _, block in ipairs(step.explanation and explanation.blocks(step.explanation) or {}) do
    section[#section + 1] = block
  end
  return section
end

---@param generated outlast.GeneratedFiles
---@return outlast.Section[]
local function sections(generated)
  local all, shown = { generated.steps[1] and preparation(generated) }, 0
  for _, step in ipairs(generated.steps) do
    if shown < MAX_STEPS and (step.is_example or step.kind == "quarantined") then
      all[#all + 1], shown = describe_step(step, generated), shown + 1
    end
  end
  if #generated.steps > shown then
    local more = words.count(#generated.steps - shown, "more step")
    local text = ("`bash repro.sh --list` has %s."):format(more)
    all[#all + 1] = { title = "The other steps", { paragraph = text } }
  end
  return all
end

return { sections = sections }
