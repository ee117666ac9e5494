"""Models that train with torch: customized weights, a training loop, and the BiLSTM."""
