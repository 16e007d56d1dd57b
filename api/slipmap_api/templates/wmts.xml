<?xml version="1.0" encoding="UTF-8"?>
<Capabilities version="1.0.0" xmlns="http://www.opengis.net/wmts/1.0"
    xmlns:ows="http://www.opengis.net/ows/1.1" xmlns:xlink="http://www.w3.org/1999/xlink">
  <ows:ServiceIdentification>
    <ows:Title>Landslide susceptibility</ows:Title>
    <ows:ServiceType>OGC WMTS</ows:ServiceType>
    <ows:ServiceTypeVersion>1.0.0</ows:ServiceTypeVersion>
  </ows:ServiceIdentification>
  <Contents>
    {% for name, tiles in layers %}
    {% set west, south, east, north = tiles.bounds %}
    {% set urls = links.raster(name) %}
    <Layer>
      <ows:Title>{{ name }}: {{ tiles.raster.legend.title }}</ows:Title>
      <ows:WGS84BoundingBox>
        <ows:LowerCorner>{{ west }} {{ south }}</ows:LowerCorner>
        <ows:UpperCorner>{{ east }} {{ north }}</ows:UpperCorner>
      </ows:WGS84BoundingBox>
      <ows:Identifier>{{ name }}</ows:Identifier>
      <Style isDefault="true">
        <ows:Identifier>default</ows:Identifier>
        <LegendURL format="image/png" xlink:href="{{ urls.legend_url.removesuffix('json') }}png"/>
      </Style>
      <Format>image/png</Format>
      <TileMatrixSetLink>
        <TileMatrixSet>WebMercatorQuad</TileMatrixSet>
      </TileMatrixSetLink>
      <ResourceURL format="image/png" resourceType="tile"
          template="{{ urls.tiles_url.format(z='{TileMatrix}', x='{TileCol}', y='{TileRow}') }}"/>
    </Layer>
    {% endfor %}
    <TileMatrixSet>
      <ows:Identifier>WebMercatorQuad</ows:Identifier>
      <ows:SupportedCRS>urn:ogc:def:crs:EPSG::3857</ows:SupportedCRS>
      <WellKnownScaleSet>urn:ogc:def:wkss:OGC:1.0:GoogleMapsCompatible</WellKnownScaleSet>
      {% for scale in scales %}
      <TileMatrix>
        <ows:Identifier>{{ loop.index0 }}</ows:Identifier>
        <ScaleDenominator>{{ scale }}</ScaleDenominator>
        <TopLeftCorner>{{ -edge }} {{ edge }}</TopLeftCorner>
        <TileWidth>{{ pixels }}</TileWidth>
        <TileHeight>{{ pixels }}</TileHeight>
        <MatrixWidth>{{ 2 ** loop.index0 }}</MatrixWidth>
        <MatrixHeight>{{ 2 ** loop.index0 }}</MatrixHeight>
      </TileMatrix>
      {% endfor %}
    </TileMatrixSet>
  </Contents>
  <ServiceMetadataURL xlink:href="{{ links.wmts }}"/>
</Capabilities>
