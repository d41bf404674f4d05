-- Radeon RX 7900 XTX and PRO W7900: no particular setting or failure is known.
return {}
