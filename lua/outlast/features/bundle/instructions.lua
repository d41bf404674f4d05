--- The part of a bundle's README that says how to see each failure again.
local document = require "outlast.text.document"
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

--- The lines that bring a checkout to the state that a launch found it in.
---@param setup outlast.LaunchSetup
---@return string[]
local function checking_out(setup)
  local survey = setup.survey --[[@as outlast.Survey]]
  local commit, diff = survey.build.commit, survey.diff
  -- With -C0, a secret that is hidden in a line of context does not fail the patch.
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
  script = tables.join(script, checking_out(setup))
  add(
    "Say where the tests are" .. (script[2] and ", and bring them to the run's state:" or ":"),
    script
  )
  if script[2] then
    add "That leaves out new and binary files, and any secret in a change is asterisks."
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
      .. "This takes all the steps below but the quarantined, and with `--all` every test that "
      .. "went wrong:",
    { 'bash repro.sh "$CHECKOUT"' }
  )
  return section
end

---@param step outlast.ReproStep
---@return string?
local function warning_for(step)
  local result = step.case.result
  if step.kind == "quarantined" then
    return "**Warning: this step can take the host down.** It runs a test that wedged, lost its "
      .. "GPU, or was running when the run died. Use a machine that you can reboot."
  elseif
    step.gpus > 0 and (result.signals[1] or result.signature or result.state == "timedout")
  then
    return "**Warning:** a fault or a hang can reset the GPU, or take the host down. Use a machine "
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
  local items =
    { { "Test: ", literal(result.node), attempt.arm and { " under ", literal(attempt.arm) } } }
  local function add(wanted, ...)
    items[#items + 1] = wanted and { ... } or nil
  end
  add(true, "Expect: ", literal(step.expected))
  add(result.message, "It said: ", literal(phrases.cause(result)))
  add(attempt.event == "incident", "That happened after the test, which has its own verdict.")
  local earlier = ("the step begins with %s of its process"):format(
    words.count(case.position, "earlier test")
  )
  local has_earlier = case.position > 0
  add(has_earlier and case.passes_alone, "It passed alone, so ", earlier, ".")
  add(
    has_earlier and not case.passes_alone,
    "It was not tried alone, so ",
    earlier,
    "; `--alone` leaves those out."
  )
  add(result.flaky and not has_earlier, "It is flaky, so it may take several tries.")
  local output = attempt.output or case.outputs[#case.outputs]
  add(generated:has(output), "Output: ", literal(output))
  local warning = warning_for(step)
  section[1] = warning and { paragraph = warning }
  local flag = step.kind == "quarantined" and " --include-quarantined" or ""
  local script = { ('bash repro.sh "$CHECKOUT" --step %d%s'):format(step.number, flag) }
  local own, first = checking_out(step.setup), checking_out(generated.steps[1].setup)
  if own[1] and table.concat(own) ~= table.concat(first) then
    section[#section + 1] = { paragraph = "This ran on other code. In a clean checkout:" }
    script = tables.join(own, script)
  end
  section[#section + 1] = { script = script }
  section[#section + 1] = { items = items }
  return section
end

---@param generated outlast.GeneratedFiles
---@return outlast.Section[]
return function(generated)
  local all = { generated.steps[1] and preparation(generated) }
  local shown = 0
  for _, step in ipairs(generated.steps) do
    if shown < MAX_STEPS and (step.is_example or step.kind == "quarantined") then
      all[#all + 1], shown = describe_step(step, generated), shown + 1
    end
  end
  local rest = ("`bash repro.sh --list` has %s."):format(
    words.count(#generated.steps - shown, "more step")
  )
  all[#all + 1] =
    { title = "The other steps", #generated.steps > shown and { paragraph = rest } or nil }
  return all
end
