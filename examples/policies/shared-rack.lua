-- A rack that runs unattended: runs share a quarantine file, and a lost GPU is reset and reused.
return {
  quarantine = "quarantine.txt",
  health = {
    recover = function(gpu)
      return { "sudo", "amd-smi", "reset", "--gpureset", "--gpu", gpu.pci }
    end,
  },
}
