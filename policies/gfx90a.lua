-- MI210, MI250 and MI250X: no particular setting or failure is known.
return {}
