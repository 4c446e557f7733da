speed {{sped}}
steps {{n:.2}} of {{speed:.3f}}
