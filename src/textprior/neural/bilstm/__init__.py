"""The attention-pooled BiLSTM of Kim et al. (TACL 2019)."""
