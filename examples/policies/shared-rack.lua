-- A rack that runs unattended: runs share a quarantine, and a lost GPU is reset and rejoins.
return {
  quarantine = "quarantine.txt",
  health = {
    recover = function(gpu)
      return { "sudo", "amd-smi", "reset", "--gpureset", "--gpu", gpu.pci }
    end,
  },
}
