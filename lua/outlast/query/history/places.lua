--- The architectures, hosts and GPUs of a history, each with a number for src/history/series.h.
local runs = require "outlast.query.runs"
local tables = require "outlast.util.tables"

--- Where some of a night's results were recorded.
---@class outlast.NightSite: outlast.Site
---@field host? string
---@field uuid? string of its GPU

---@class outlast.HistoryPlaces
---@field sites outlast.NightSite[][] by column
---@field labels outlast.SiteLabel[][] by column and site
---@field named { name: string, kind: string }[] by number

---@param night outlast.Night
---@param sites outlast.NightSite[] to complete
local function add_hosts(night, sites)
  local all, by_name = runs.of(night.merged), {}
  for _, each in ipairs(all) do
    by_name[each.summary.name] = each
  end
  for _, site in ipairs(sites) do
    local launch = (by_name[site.source] or #night.merged.summaries == 1 and all[1] or {}).launch
    site.host = launch and launch.host.name
    site.gpu = site.gpu and site.gpu:match "^[^,]+$" -- a test on several GPUs points to none
    for _, gpu in ipairs(launch and launch.gpus or {}) do
      site.uuid = tostring(gpu.index) == site.gpu and gpu.uuid or site.uuid
    end
  end
end

--- A source such as JUnit XML names no architecture. If the others name only one, it is that one.
---@param all outlast.NightSite[][]
---@return string?
local function sole_architecture(all)
  local named = {}
  for _, sites in ipairs(all) do
    for _, site in ipairs(sites) do
      named[site.architecture or ""] = site.architecture
    end
  end
  local names = tables.keys(named)
  return #names == 1 and names[1] or nil
end

---@param nights outlast.Night[]
---@param grid outlast.Grid
---@return outlast.HistoryPlaces
return function(nights, grid)
  local places, numbers = { sites = {}, labels = {}, named = {} }, {}
  for column, night in ipairs(nights) do
    places.sites[column] = grid:sites(column)
    add_hosts(night, places.sites[column])
  end
  local function number_of(kind, name, identity)
    if not name then
      return nil
    end
    local key = kind .. "\0" .. (identity or name)
    numbers[key] = numbers[key] or #places.named + 1
    places.named[numbers[key]] = { name = name, kind = kind }
    return numbers[key]
  end
  local usual = sole_architecture(places.sites)
  for column, sites in ipairs(places.sites) do
    places.labels[column] = tables.map(sites, function(site)
      local gpu = site.gpu
        and ("GPU %s%s"):format(site.gpu, site.host and " of " .. site.host or "")
      return {
        architecture = number_of("architecture", site.architecture or usual),
        host = number_of("host", site.host),
        gpu = number_of("gpu", gpu, site.uuid), -- a container has a new host name each night
      }
    end)
  end
  return places
end
