"""What a model lacks and a renderer needs: triangles, normals and tangents."""
