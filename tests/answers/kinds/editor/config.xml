<View style="display: flex; gap: 24px">
  <View style="width: 50%">
    <Labels name="names" toName="text"><Label value="Person" alias="PER"/><Label value="Place"/></Labels>
    <Text name="text" value="$text"/>
    <Choices name="sure" toName="text" perRegion="true" showInline="true" whenLabelValue="PER">
      <Choice value="certain"/><Choice value="unsure"/>
    </Choices>
    <Choices name="topic" toName="text" showInline="true">
      <Choice value="Travel" alias="T"/><Choice value="Food"/>
    </Choices>
    <View visibleWhen="choice-selected" whenTagName="topic" whenChoiceValue="Travel">
      <Choices name="means" toName="text" choice="multiple" showInline="true">
        <Choice value="rail"/><Choice value="air"/><Choice value="road"/>
      </Choices>
    </View>
    <View visibleWhen="choice-selected" whenTagName="topic" whenChoiceValue="Food">
      <Choices name="tastes" toName="text" choice="multiple" showInline="true">
        <Choice value="sweet"/><Choice value="sour"/>
      </Choices>
    </View>
    <Choices name="city" toName="text" value="$cities" showInline="true"/>
    <Choices name="tone" toName="text" choice="multiple" allowNested="true">
      <Choice value="warm"><Choice value="glad"/><Choice value="fond"/></Choice>
      <Choice value="cold"><Choice value="curt"/><Choice value="bored"/></Choice>
    </Choices>
    <Taxonomy name="genre" toName="text">
      <Choice value="Prose"><Choice value="Letter" alias="L"/><Choice value="Diary"/></Choice>
      <Choice value="Verse"/>
    </Taxonomy>
    <Rating name="stars" toName="text"/>
    <Number name="days" toName="text" min="0" max="30" step="0.5"/>
    <TextArea name="summary" toName="text" maxSubmissions="1"/>
    <Pairwise name="better" toName="first,second"/>
    <Text name="first" value="$first"/>
    <Text name="second" value="$second"/>
    <List name="sights" value="$sights"/>
    <Ranker name="order" toName="sights"/>
  </View>
  <View style="width: 50%">
    <RectangleLabels name="box" toName="image"><Label value="house"/><Label value="tree"/></RectangleLabels>
    <PolygonLabels name="outline" toName="image"><Label value="roof"/></PolygonLabels>
    <BrushLabels name="paint" toName="image"><Label value="sky"/></BrushLabels>
    <Image name="image" value="$image"/>
    <List name="stops" value="$sights"/>
    <Ranker name="sorting" toName="stops"><Bucket name="see" title="See"/><Bucket name="skip" title="Skip"/></Ranker>
  </View>
</View>
