"""Where traces come from: Jaeger or exported files."""
