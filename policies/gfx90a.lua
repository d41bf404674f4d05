-- MI210, MI250 and MI250X. No setting or failure is known to be particular to them.
return {}
