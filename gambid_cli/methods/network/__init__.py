"""The engine's last stage: a small U-Net that corrects the Monte Carlo estimate."""
