-- Radeon RX 7900 XTX and PRO W7900. No setting or failure is known to be particular to them.
return {}
