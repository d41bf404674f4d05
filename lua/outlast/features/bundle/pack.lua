--- Writes a bundle's archive: its files, and then its manifest.
local BundleReader = require "outlast.store.bundle_reader"
local Contents = require "outlast.features.bundle.contents"
local archive = require "outlast.core.archive"
local console = require "outlast.core.console"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local paths = require "outlast.util.paths"
local say = require "outlast.util.say"
local tables = require "outlast.util.tables"
local version = require "outlast.util.version"
local words = require "outlast.util.words"

local pack = {}

--- By the suffix of a bundle's name.
local COMPRESSIONS = { ["tar.zst"] = "zstd", tzst = "zstd", ["tar.gz"] = "gzip", tgz = "gzip" }

--- A pid means nothing on another host. So a temporary file is also locked while it is in use, and
--- a temporary folder is only removed after this time.
local FOLDER_SECONDS = 600

---@class outlast.Listed
---@field path string
---@field bytes integer
---@field sha256? string except in a dry run
---@field masked? boolean a secret was hidden in it as it was packed
---@field cut? { reason: string, from_bytes: integer }

---@class outlast.Manifest
---@field format integer
---@field outlast string
---@field image? string
---@field files outlast.Listed[]
---@field left_out outlast.Omission[]

---@class outlast.Bundle: outlast.Manifest
---@field file? string unless it was a dry run
---@field bytes integer unpacked
---@field packed_bytes? integer

---@class outlast.BundlePlan
---@field top string
---@field time integer
---@field image? string
---@field cap integer
---@field packings outlast.Packing[]
---@field left_out outlast.Omission[]

---@param out string
---@return "zstd"|"gzip"
local function compression_for(out)
  local name = out:lower()
  return COMPRESSIONS[name:match "%.(tar%.%w+)$" or name:match "%.(%w+)$"]
    or failure.raise("a bundle's name ends in .tar.zst or .tar.gz, and %s does not", out)
end

--- Fails unless the archive can be written. It may only replace an earlier bundle of the same run.
---@param options outlast.BundleOptions
---@param top string
function pack.check(options, top)
  local out = options.out
  if not out then
    return options.dry_run
      or failure.raise "name the file to write with --out, such as repro.tar.zst"
  end
  compression_for(out)
  if file.facts(out) and BundleReader.top_of(out) ~= top then
    local advice = "%s is not a bundle of this run, so it is not overwritten: choose another --out"
    failure.raise(advice, out)
  elseif not options.dry_run then
    file.make_folder(paths.parent(paths.absolute(out)))
  end
end

---@param folder string
---@param patterns string[] of names, each capturing the pid of the file's creator
local function remove_stale(folder, patterns)
  for _, name in ipairs(select(2, failure.catch(file.list, folder)) or {}) do
    for _, pattern in ipairs(patterns) do
      local pid, path = name:match(pattern), folder .. "/" .. name
      local facts = pid and not file.kind("/proc/" .. pid) and file.facts(path) or {}
      local is_stale = facts.kind == "file" and not file.is_locked(path)
        or facts.kind == "folder" and os.time() - facts.time > FOLDER_SECONDS
      if is_stale then
        failure.catch(file.remove, path)
      end
    end
  end
end

--- Removes the temporary files of a killed `outlast bundle`, next to `out` and in the run folder.
---@param out string
---@param folder outlast.Folder
function pack.remove_leftovers(out, folder)
  local patterns = {}
  for suffix in pairs(COMPRESSIONS) do
    local prefix = "%." .. suffix:gsub("%.", "%%.") .. "%.(%d+)%."
    for _, kind in ipairs { "part$", "evidence$", "evidence%.%d+%.part$" } do
      patterns[#patterns + 1] = prefix .. kind
    end
  end
  remove_stale(paths.parent(paths.absolute(out)), patterns)
  remove_stale(folder:file "evidence", { "^%d+%.bundle%-%x+%.(%d+)%.part$" })
end

---@param packer outlast.Packer
---@param plan outlast.BundlePlan
---@param manifest outlast.Manifest which it completes
---@param mask outlast.Mask
local function write_all(packer, plan, manifest, mask)
  for index, item in ipairs(plan.packings) do
    local listed, name = manifest.files[index], plan.top .. "/" .. item.name
    local parts = item.parts or { item.text or { item.path, 0, item.size } }
    local masked, absent =
      packer:add(name, item.size, parts, not item.is_clean and mask, item.executable)
    listed.masked = masked or nil
    if absent > 0 then
      local reason = "it shrank, or could not be read: newlines replace its last %d bytes"
      listed.cut = { reason = reason:format(absent), from_bytes = item.whole or item.size }
    end
  end
  for index, sha256 in ipairs(packer:digests()) do
    manifest.files[index].sha256 = sha256
  end
  local text = json.encode(manifest, true)
  packer:add(plan.top .. "/manifest.json", #text, { text }, false)
  packer:finish()
end

---@param bundle outlast.Bundle
---@param cap integer
local function print_summary(bundle, cap)
  local cut = #tables.map(bundle.files, function(listed)
    return listed.cut
  end)
  local size = words.count(#bundle.files, "file") .. ", " .. words.bytes(bundle.bytes)
  local text = bundle.file
      and ("Wrote %s (%s): %s unpacked"):format(bundle.file, words.bytes(bundle.packed_bytes), size)
    or ("A bundle would have %s unpacked"):format(size)
  if #bundle.left_out + cut > 0 then
    local where = bundle.file and ", as its manifest.json says" or ""
    local left_out = words.number(#bundle.left_out)
    text = ("%s; %s left out and %s cut%s"):format(text, left_out, words.number(cut), where)
  end
  console.write(words.line(text) .. "\n")
  if bundle.bytes > cap then
    say("warning: its journal and reports alone are over bundle.max_bytes, %s", words.bytes(cap))
  end
end

---@param plan outlast.BundlePlan
---@param mask outlast.Mask
---@param options outlast.BundleOptions
---@return outlast.Bundle
function pack.write(plan, mask, options)
  local manifest = {
    format = BundleReader.FORMAT,
    outlast = version,
    image = plan.image,
    files = {},
    left_out = plan.left_out,
  }
  local totals, no_room = { bytes = 0 }, Contents.no_room_reason(plan.cap)
  for index, item in ipairs(plan.packings) do
    local cut = item.whole and { reason = no_room, from_bytes = item.whole }
    manifest.files[index] = { path = item.name, bytes = item.size, cut = cut }
    totals.bytes = totals.bytes + item.size
  end
  if #plan.packings >= BundleReader.MAX_FILES then
    local advice = "a bundle must have fewer than %s files: choose tests with --only or --node"
    failure.raise(advice, words.number(BundleReader.MAX_FILES))
  elseif not options.dry_run then
    local out = options.out --[[@as string]]
    if file.kind(out) == "file" then
      say("replacing %s", out)
    end
    local packer <close> = archive.create(out, compression_for(out), plan.time)
    local problem = failure.catch(write_all, packer, plan, manifest, mask)
    if problem then
      problem.status = packer:interruption() and 128 + packer:interruption() or problem.status
      error(problem)
    end
    totals.file, totals.packed_bytes = out, file.facts(out).size
  end
  local bundle = tables.overlay(manifest, totals)
  print_summary(bundle, plan.cap)
  return bundle
end

return pack
