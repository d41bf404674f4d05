std = "lua54"
max_line_length = 100
files["lua/types"] = { unused_args = false, ignore = { "241" } } -- classes that are only declared
