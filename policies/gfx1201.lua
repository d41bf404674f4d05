-- Radeon RX 9070, RX 9070 XT and AI PRO R9700: no particular setting or failure is known.
return {}
