-- Radeon RX 9070, RX 9070 XT and AI PRO R9700. No setting or failure is known to be particular to them.
return {}
