-- A plain program or script, such as a HIP reproducer: one case, which passes if it exits with 0.
---@type outlast.Adapter
return {
  run = { "{file}", "{arguments}" },
  skip_status = 77, -- as for Automake and Meson
}
